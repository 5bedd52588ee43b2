/* /v1/reports */
#include "server/api/routes.h"

int list_reports(struct call *call, struct error *err)
{
    return fail(err, E_NOT_FOUND, "this route is not built yet");
}

int answer_report(struct call *call, struct error *err)
{
    return fail(err, E_NOT_FOUND, "this route is not built yet");
}
