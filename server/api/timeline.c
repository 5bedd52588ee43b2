/* POST /v1/timeline */
#include "server/api/routes.h"

int answer_timeline(struct call *call, struct error *err)
{
    return fail(err, E_NOT_FOUND, "this route is not built yet");
}
