/* GET /v1/export */
#include "server/api/routes.h"

int export_selection(struct call *call, struct error *err)
{
    return fail(err, E_NOT_FOUND, "this route is not built yet");
}
