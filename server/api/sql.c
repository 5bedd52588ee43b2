/* POST /v1/sql */
#include "sql/sql.h"
#include "server/api/call.h"

int answer_sql(struct call *call, struct error *err)
{
    struct sql_request request;
    struct scan scan;
    int status = sql_request_parse(&request, call->body, err);

    if (!status) {
        if (!(status = scan_open(&scan, call->store, &request.scope, err)))
            status = sql_answer(&request, &scan, call->quote_integers, &call->output.buffer, err);
        call_close_scan(call, &scan);
    }
    sql_request_clear(&request);
    return status;
}
