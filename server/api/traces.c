/* The routes that describe traces. */
#include "base/clock.h"
#include "query/describe.h"
#include "server/api/call.h"

enum { USUAL_PAGE = 100, LARGEST_PAGE = 10000 };

static json_t *describe_page(const struct snapshot *snapshot)
{
    json_t *traces = json_array();
    json_int_t last = 0;

    array_each (view, &snapshot->views) {
        json_array_append_new(traces, describe_trace(view));
        last = view->trace->sequence;
    }
    return json_pack("{so so}", "traces", traces, "next",
                     snapshot->has_more ? json_sprintf("%" JSON_INTEGER_FORMAT, last)
                                        : json_null());
}

int list_traces(struct call *call, struct error *err)
{
    const char *selector = call_parameter(call, "select");
    struct snapshot_request request = {selector ? selector : "", SNAPSHOT_TAILS};
    struct snapshot snapshot;
    int64_t limit = USUAL_PAGE;

    if (parameters_page(call->parameters, LARGEST_PAGE, &limit, &request.before_sequence, err))
        return -1;
    request.limit = limit;
    int status = snapshot_open(&snapshot, call->store, request, err);

    if (!status)
        call_reply(call, describe_page(&snapshot));
    snapshot_close(&snapshot);
    return status;
}

/* Leaves *object NULL if the call has to wait for the trace to be ready or to fail. */
static int describe_when_due(struct call *call, json_t **object, struct error *err)
{
    bool waits = call_switch(call, "wait");
    struct snapshot snapshot;
    int status = call_open_trace(call, waits ? 0 : SNAPSHOT_TAILS, &snapshot, err);

    *object = nullptr;
    if (!status && waits && snapshot.views.items->trace->state < TRACE_READY)
        call_again(call, json_true());
    else if (!status)
        *object = describe_trace(snapshot.views.items);
    snapshot_close(&snapshot);
    return status;
}

int show_trace(struct call *call, struct error *err)
{
    json_t *object;
    int status = describe_when_due(call, &object, err);

    if (object)
        call_reply(call, object);
    return status;
}

int show_upload(struct call *call, struct error *err)
{
    json_t *object;
    int status = describe_when_due(call, &object, err);
    const char *cause = call_switch(call, "wait") ? json_string_at(object, "error") : nullptr;

    call->status = cause ? error_http_status(E_BAD_CAPTURE) : 201;
    if (cause)
        object = json_pack("{s{ss ss} so}", "error", "code", error_name(E_BAD_CAPTURE), "message",
                           cause, "trace", object);
    if (object)
        call_reply(call, object);
    return status;
}

int list_types(struct call *call, struct error *err)
{
    struct snapshot snapshot;
    int status = call_open_trace(call, SNAPSHOT_TAILS | SNAPSHOT_TABLES, &snapshot, err);
    const struct trace_view *view = snapshot.views.items;

    if (!status && !(status = view_check_usable(view, err)))
        call_reply(call,
                   json_pack("{so sO}", "types", describe_types(view, call_parameter(call, "type")),
                             "loss", view->loss));
    snapshot_close(&snapshot);
    return status;
}
