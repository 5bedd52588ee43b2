#include "server/ingest/open_trace.h"

#include <inttypes.h>

#include "store/cluster/members.h"

enum { MAX_STREAMS = 8192 };

/* How much of a stream a restored backup may lack. */
static constexpr uint64_t GAP_MAX_BYTES = UINT64_C(64) << 30;

struct open_trace *open_trace_new(uint64_t id, json_t *description)
{
    struct open_trace *trace = allocate(1, sizeof *trace);

    trace->id = id;
    trace->description = json_incref(description);
    trace->is_streamed = json_is_true(json_object_get(description, "live"));
    trace->is_symbols = json_string_at(description, "symbols");
    return trace;
}

void open_trace_free(struct open_trace *trace)
{
    free(trace->streams.items);
    json_decref(trace->description);
    free(trace);
}

/* False if either lacks the key. */
static bool agree(const json_t *a, const json_t *b, const char *key)
{
    return json_equal(json_object_get(a, key), json_object_get(b, key));
}

bool open_trace_matches(const struct open_trace *trace, uint64_t id, const json_t *wanted)
{
    return (id ? trace->id == id : agree(wanted, trace->description, "key")) &&
           !trace->is_deleted && agree(wanted, trace->description, "project") &&
           agree(wanted, trace->description, "owner");
}

static bool is_held_elsewhere(const struct store *store, const struct trace *stored)
{
    return !stored->is_closed && stored->holder != store->server;
}

static int load(struct store *store, uint64_t id, const json_t *wanted, struct open_trace **trace,
                bool *is_elsewhere, struct error *err)
{
    struct catalog *catalog = store->catalog;
    const char *owner = json_string_at(wanted, "owner");
    struct trace stored;

    catalog_begin(catalog, TO_READ);
    catalog_confine(catalog, json_string_at(wanted, "project"));
    id = id ?: catalog_find_key(catalog, owner, json_string_at(wanted, "key"));
    uint64_t twin = catalog_find_twin(catalog, id);
    bool found =
        catalog_get_trace(catalog, twin ?: id, &stored) && trace_is_owned_by(&stored, owner);
    struct trace_index index = catalog_index_trace(catalog, stored.id, &store->open);
    int status = catalog_end(catalog, err);

    catalog_confine(catalog, nullptr);
    *is_elsewhere = found && is_held_elsewhere(store, &stored);
    if ((*trace = found && !status ? open_trace_new(id, stored.description) : nullptr)) {
        (*trace)->is_resumed = true;
        (*trace)->has_twin = twin;
        (*trace)->is_closed = stored.is_closed;
        array_each (stream, &index.streams)
            if (stream->label.content)
                *array_push(&(*trace)->streams) =
                    (struct open_stream){stream->label, stream_index_size(stream)};
    }
    trace_index_clear(&index);
    trace_clear(&stored);
    return status;
}

/* How far the streams go is known only once no other server can add to them. */
int open_trace_load(struct store *store, uint64_t id, const json_t *wanted,
                    struct open_trace **trace, struct error *err)
{
    bool is_elsewhere;

    if (load(store, id, wanted, trace, &is_elsewhere, err))
        return -1;
    if (!is_elsewhere)
        return 0;
    catalog_begin(store->catalog, TO_WRITE);
    catalog_hold_trace(store->catalog, id = (*trace)->id);
    open_trace_free(*trace);
    return catalog_end(store->catalog, err) ?: load(store, id, wanted, trace, &is_elsewhere, err);
}

int open_trace_check_hold(struct store *store, struct open_trace *trace, struct error *err)
{
    struct trace stored;

    if (!store_is_shared(store) || trace->has_twin)
        return 0;
    catalog_begin(store->catalog, TO_READ);
    if (catalog_get_trace(store->catalog, trace->id, &stored))
        trace->has_moved |= stored.holder != store->server && !trace->is_closed;
    trace_clear(&stored);
    return catalog_end(store->catalog, err);
}

static int check_new_stream(const struct open_trace *trace, const struct stream_label *label,
                            struct error *err)
{
    for (const char *c = label->name; *c; c++)
        if (*c < ' ' || *c > '~')
            return fail(err, E_INVALID, "its name must be printable ASCII");
    if (!*label->name || !label->content)
        return fail(err, E_INVALID, "a stream needs a name and a content");
    if (label->content != CONTENT_SYMBOL_LINKS &&
        trace->is_streamed == (label->content == CONTENT_FILE))
        return fail(err, E_INVALID, "its content is not one for %s",
                    trace->is_streamed ? "a live trace" : "an upload");
    if (trace->streams.count == (trace->is_streamed ? MAX_STREAMS : 2))
        return fail(err, E_LIMIT, "the trace cannot have more than %zu streams",
                    trace->streams.count);
    return 0;
}

/*
 * A recorder that comes back after a backup was restored no longer has what the server once
 * acknowledged. It goes on from where it is, and decoding reports the gap.
 */
static bool may_skip(const struct open_trace *trace, const struct open_stream *stream,
                     uint64_t gap_bytes)
{
    return trace->is_streamed && trace->is_resumed && !(stream && stream->has_grown) &&
           gap_bytes <= GAP_MAX_BYTES;
}

int open_trace_extend(struct open_trace *trace, const struct frame *frame, struct error *err)
{
    const struct stream_label *label = &frame->stream;
    struct open_stream *stream = nullptr;

    array_each (each, &trace->streams)
        if (strcmp(each->label.name, label->name) == 0)
            stream = each;
    uint64_t size = stream ? stream->size : 0;

    if (frame->position + frame->plain_size <= size || trace->has_twin)
        return 0;
    if (trace->is_closed)
        return fail(err, E_CONFLICT, "the trace is closed");
    if (frame->position != size && !may_skip(trace, stream, frame->position - size))
        return fail(err, E_CONFLICT, "the frame is at %" PRIu64 ", but the stream ends at %" PRIu64,
                    frame->position, size);
    if (!stream) {
        if (check_new_stream(trace, label, err))
            return -1;
        *(stream = array_push(&trace->streams)) = (struct open_stream){*label};
    }
    if (stream->label.content != label->content || stream->label.byte_order != label->byte_order ||
        stream->label.word_size != label->word_size)
        return fail(err, E_INVALID, "its content, byte order or word size has changed");
    stream->size = frame->position + frame->plain_size;
    stream->has_grown = true;
    trace->new_bytes += frame->plain_size;
    return 1;
}
