#include "server/api/call.h"

#include <stdio.h>

#include "base/clock.h"
#include "server/api/routes.h"

enum { LOSS_HEADER_MAX_BYTES = 4000 };

static int send_output(struct output *output, struct error *err)
{
    struct call *call = (struct call *)output;

    if (!call->has_begun) {
        json_t *head = json_pack("{si ss sO}", "status", call->status, "content_type",
                                 call->content_type, "headers", call->headers);

        worker_send_json(MESSAGE_HEAD, head);
        json_decref(head);
        call->has_begun = true;
        call->store->can_defer = false;
    }
    for (struct reader r = reader_over(buffer_span(&output->buffer), ORDER_UNKNOWN); r.left;)
        worker_send(MESSAGE_OUTPUT, read_span(&r, MIN(r.left, MIB)));
    worker_allow_time(0);
    return 0;
}

int run_call_job(struct worker *worker, json_t *request, json_t *result, struct error *err)
{
    struct call call = {
        .output.drain = send_output,
        .store = worker->store,
        .name = json_string_at(request, "name"),
        .parameters = json_object_get(request, "parameters"),
        .body = json_object_get(request, "body"),
        .resumed = json_object_get(request, "resume"),
        .status = 200,
        .content_type = "application/json",
        .headers = json_object(),
        .result = result,
    };
    const char *integers = call_parameter(&call, "int64");

    call.quote_integers = integers && strcmp(integers, "string") == 0;
    snprintf(call.trace, sizeof call.trace, TRACE_ID_FORMAT,
             (uint64_t)json_integer_at(request, "trace"));
    call.store->can_defer = json_is_true(json_object_get(request, "can_defer"));
    call.store->is_deferred = false;
    int status = routes[json_integer_at(request, "route")].worker(&call, err);

    if (!status && (call.output.buffer.size || !json_object_get(result, "resume")))
        status = output_flush(&call.output, err);
    json_object_set_new(result, "is_deferred", json_boolean(status && call.store->is_deferred));
    buffer_free(&call.output.buffer);
    json_decref(call.headers);
    return status;
}

const char *call_parameter(const struct call *call, const char *name)
{
    return json_string_at(call->parameters, name);
}

bool call_switch(const struct call *call, const char *name)
{
    return call_parameter(call, name) && *call_parameter(call, name) == '1';
}

static int read_limit(const json_t *parameters, int64_t most, int64_t *limit, struct error *err)
{
    const char *text = json_string_at(parameters, "limit");

    if (text && (!parse_integer(text, limit) || *limit < 1 || *limit > most))
        return fail(err, E_INVALID, "limit must be a whole number from 1 to %" PRId64, most);
    return 0;
}

int call_limit(const struct call *call, int64_t most, int64_t *limit, struct error *err)
{
    return read_limit(call->parameters, most, limit, err);
}

int parameters_page(const json_t *parameters, int64_t most, int64_t *limit, int64_t *before,
                    struct error *err)
{
    const char *cursor = json_string_at(parameters, "cursor");

    if (cursor && (!parse_integer(cursor, before) || *before < 1))
        return fail(err, E_INVALID, "the cursor is not one that this route gave");
    return read_limit(parameters, most, limit, err);
}

void call_reply(struct call *call, json_t *document)
{
    put_json(&call->output.buffer, document, call->quote_integers);
    put_byte(&call->output.buffer, '\n');
    json_decref(document);
}

/*
 * Proxies and clients limit a header's size, so it holds the first entries and another counts all.
 */
void call_report_loss(struct call *call, json_t *loss)
{
    struct buffer header = {};
    size_t index;
    json_t *entry;

    json_array_foreach (loss, index, entry) {
        json_t *brief = json_copy(entry);

        json_object_del(brief, "detail");
        put_byte(&header, index ? ',' : '[');
        put_json(&header, brief, call->quote_integers);
        json_decref(brief);
        if (header.size > LOSS_HEADER_MAX_BYTES)
            break;
    }
    if (header.size) {
        put_byte(&header, ']');
        json_object_set_new(call->headers, "Tracewell-Loss", json_string(buffer_string(&header)));
        json_object_set_new(call->headers, "Tracewell-Loss-Entries",
                            json_sprintf("%zu", json_array_size(loss)));
    }
    buffer_free(&header);
}

void call_again(struct call *call, json_t *state)
{
    json_object_set_new(call->result, "resume", state);
}

int call_open_trace(struct call *call, unsigned needs, struct snapshot *snapshot, struct error *err)
{
    return snapshot_open(snapshot, call->store, (struct snapshot_request){call->trace, needs}, err);
}

void call_close_scan(struct call *call, struct scan *scan)
{
    json_object_set_new(call->result, "damaged_file",
                        json_integer(scan->snapshot.tables.damaged_file));
    scan_close(scan);
}
