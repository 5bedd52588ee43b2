/* POST /v1/query */
#include "query/query.h"
#include "server/api/call.h"

int answer_query(struct call *call, struct error *err)
{
    struct query query;
    struct scan scan;
    int status = query_parse(&query, call->body, err);

    if (!status) {
        status = scan_open(&scan, call->store, &query.scope, err);
        status =
            status ? status : query_answer(&query, &scan, call->quote_integers, &call->output, err);
        call_close_scan(call, &scan);
    }
    query_clear(&query);
    return status;
}
