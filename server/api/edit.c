/* Changing and deleting traces, and showing one to its sender. */
#include "server/api/routes.h"

#include "proto/description.h"
#include "proto/trace_id.h"
#include "server/ingest/ingest.h"

/* To a token that can only send, there are no traces but its own. */
static int load(struct request *request, struct trace *trace, struct error *err)
{
    const struct grant *caller = &request->caller;
    bool found = catalog_get_trace(request_begin(request, TO_READ), request->trace, trace) &&
                 ((caller->scopes & request->route->scopes) != SCOPE_INGEST ||
                  trace_is_owned_by(trace, access_owner(caller).name));

    if (request_end(request, err))
        return -1;
    return found ? 0 : fail(err, E_NOT_FOUND, "there is no trace " TRACE_ID_FORMAT, request->trace);
}

int admit_to_trace(struct request *request, struct error *err)
{
    struct trace trace;

    request->trace =
        catalog_find_twin(request_begin(request, TO_READ), request->trace) ?: request->trace;
    if (request_end(request, err))
        return -1;
    int status = load(request, &trace, err);

    if (!status)
        relay_start(request);
    trace_clear(&trace);
    return status;
}

/* A label that is set to null is removed. Those that are not named stay. */
static int change_labels(json_t *description, json_t *changes, struct error *err)
{
    const char *key;
    json_t *value;

    if (!json_is_object(changes))
        return fail(err, E_INVALID, "labels must be an object");
    if (!json_object_get(description, "labels"))
        json_object_set_new(description, "labels", json_object());
    json_t *labels = json_object_get(description, "labels");

    json_object_foreach (changes, key, value) {
        if (json_is_null(value))
            json_object_del(labels, key);
        else
            json_object_set(labels, key, value);
    }
    return description_check_labels(labels, err);
}

static int change(struct trace *trace, json_t *body, struct error *err)
{
    json_t *labels = json_object_get(body, "labels"), *name = json_object_get(body, "name");
    json_t *pinned = json_object_get(body, "pinned");

    if (json_check_keys(body, "labels name pinned", "key", err) ||
        (labels && change_labels(trace->description, labels, err)) ||
        (name && description_check_text("name", name, err)))
        return -1;
    if (pinned && !json_is_boolean(pinned))
        return fail(err, E_INVALID, "pinned must be true or false");
    if (name)
        json_object_set(trace->description, "name", name);
    trace->is_pinned = pinned ? json_is_true(pinned) : trace->is_pinned;
    return 0;
}

int edit_trace(struct request *request, struct error *err)
{
    struct trace trace;
    int status = load(request, &trace, err) || change(&trace, request->body, err) ? -1 : 0;

    if (!status) {
        catalog_edit_trace(request_begin(request, TO_WRITE_DURABLY), &trace);
        status = request_end(request, err);
    }
    if (!status)
        relay_start(request);
    trace_clear(&trace);
    return status;
}

int delete_trace(struct request *request, struct error *err)
{
    struct trace trace;
    int status = load(request, &trace, err);

    if (!status && !(status = ingest_delete_traces(request->server->ingest, &trace.id, 1, err)))
        exchange_reply(request->exchange, 204, nullptr, nullptr);
    trace_clear(&trace);
    return status;
}
