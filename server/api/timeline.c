/* POST /v1/timeline */
#include "query/request.h"
#include "reports/activity.h"
#include "server/api/call.h"

enum { USUAL_BINS = 1000 };

static int read_bins(json_t *request, size_t *bins, struct error *err)
{
    json_t *given = json_object_get(request, "bins");
    int64_t count = given ? json_integer_value(given) : USUAL_BINS;

    if (count < 1 || count > ACTIVITY_MAX_BINS)
        return fail(err, E_INVALID, "bins must be a whole number from 1 to %d", ACTIVITY_MAX_BINS);
    *bins = count;
    return 0;
}

static int answer_scan(struct call *call, struct scan *scan, size_t bins, struct error *err)
{
    struct activity activity;
    int status = activity_make(&activity, scan, bins, err);

    if (!status)
        put_activity(&call->output.buffer, &activity, scan->loss, call->quote_integers);
    activity_clear(&activity);
    return status;
}

int answer_timeline(struct call *call, struct error *err)
{
    struct arena memory = {};
    struct scope scope = {};
    struct scan scan;
    size_t bins;
    bool failed = json_check_keys(call->body, "traces type where from to bins", "key", err) ||
                  read_bins(call->body, &bins, err) ||
                  request_scope(call->body, &memory, &scope, err);

    if (!failed) {
        failed = scan_open(&scan, call->store, &scope, err) || scan_plan(&scan, err) ||
                 answer_scan(call, &scan, bins, err);
        call_close_scan(call, &scan);
    }
    arena_clear(&memory);
    return failed ? -1 : 0;
}
