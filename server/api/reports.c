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
    json_t *answer = report_answer(call->name, call->body, call->store, &scan, err);

    call_close_scan(call, &scan);
    if (answer)
        call_reply(call, answer);
    return answer ? 0 : -1;
}
