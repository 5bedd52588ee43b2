/* POST /v1/sql */
#include "server/api/routes.h"

int answer_sql(struct call *call, struct error *err)
{
    return fail(err, E_NOT_FOUND, "this route is not built yet");
}
