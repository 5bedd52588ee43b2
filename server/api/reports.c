/* /v1/reports */
#include "reports/answers/report.h"
#include "server/api/call.h"

int list_reports(struct call *call, struct error *err)
{
    call_reply(call, reports_describe());
    return 0;
}

int answer_report(struct call *call, struct error *err)
{
    struct scan scan;
    int status = report_answer(call->name, call->body, call->store, &scan, call->quote_integers,
                               &call->output.buffer, err);

    call_close_scan(call, &scan);
    return status;
}
