#include "index/stored_trace.h"

#include <inttypes.h>

#include "formats/notes.h"
#include "index/read_ahead.h"

static void note_reading(struct progress *progress, const struct frame_place *place)
{
    uint64_t start = place->position;

    if (start > progress->end &&
        start - progress->end > progress->skipped_to - progress->skipped_from)
        *progress = (struct progress){start, progress->end, start};
    else if (start >= progress->skipped_from)
        progress->skipped_to = MIN(progress->skipped_to, start);
    progress->end = MAX(progress->end, start + place->plain_size);
}

static int load_frame(const struct stream *stream, uint64_t position, struct buffer *out,
                      uint64_t *start, struct error *err)
{
    struct stored_trace *stored = stream->source;
    const struct stream_index *index =
        &stored->index.streams.items[stream - stored->capture.streams.items];
    const struct frame_place *place = stream_index_find(index, position);

    if (!place)
        return fail(err, E_DAMAGED, "the journal has lost the frame at %" PRIu64, position);
    *start = place->position;
    note_reading(&stored->progress[index - stored->index.streams.items], place);
    if (!stored->reader)
        stored->reader = read_ahead_new(&stored->store->storage);
    return read_ahead_load(stored->reader, index, place, out, err);
}

/* A damaged set counts as empty: the events matter more than their names. */
static int load_whole(struct store *store, uint64_t id, struct buffer *out, struct error *err)
{
    struct trace_index index = catalog_index_trace(store->catalog, id, &store->open);
    struct frame_loader loader = {&store->storage};
    int status = 0;

    array_each (stream, &index.streams)
        array_each (frame, &stream->frames)
            if (!status && stream->label.content == CONTENT_FILE)
                status = frame->position == out->size ? frame_load(&loader, frame, out, err)
                                                      : fail(err, E_DAMAGED, "a gap");
    frame_loader_clear(&loader);
    trace_index_clear(&index);
    out->size = status ? 0 : out->size;
    return status && err->code != E_DAMAGED ? -1 : 0;
}

static int load_symbols(void *source, const char *key, struct buffers *sets, struct error *err)
{
    struct stored_trace *stored = source;
    struct store *store = stored->store;
    int status = store_begin_snapshot(store, err);
    size_t index;
    json_t *id;

    if (status)
        return -1;
    json_t *ids = catalog_find_symbols(store->catalog, key);

    json_array_foreach (ids, index, id)
        status = status ? status : load_whole(store, json_integer_value(id), array_push(sets), err);
    if (!json_object_get(stored->symbol_uses, key))
        json_object_set_new(stored->symbol_uses, key,
                            json_integer((json_int_t)json_array_size(ids)));
    json_decref(ids);
    return catalog_end(store->catalog, err) ? -1 : status;
}

static struct stored_trace *open_trace(struct store *store, struct trace *trace, bool is_whole)
{
    struct stored_trace *stored = allocate(1, sizeof *stored);

    stored->trace = trace;
    stored->store = store;
    stored->symbol_uses = json_object();
    stored->capture.load_symbols = load_symbols;
    stored->capture.symbol_source = stored;
    stored->checkpoint = catalog_get_checkpoint(store->catalog, trace->id);
    stored->index = catalog_index_turns(
        store->catalog, trace->id,
        is_whole ? nullptr : json_object_get(stored->checkpoint, "turns"), &store->open);
    stored->progress = allocate(stored->index.streams.count, sizeof *stored->progress);
    stored->capture.watermark =
        trace->is_closed ? INT64_MAX : MIN(stored->index.watermark, INT64_MAX - 1);
    array_each (stream, &stored->index.streams)
        *array_push(&stored->capture.streams) =
            (struct stream){stream->label, stream_index_size(stream), load_frame, stored};
    return stored;
}

struct stored_trace *stored_trace_new(struct store *store, struct trace *trace)
{
    return open_trace(store, trace, false);
}

struct stored_trace *stored_trace_new_whole(struct store *store, struct trace *trace)
{
    return open_trace(store, trace, true);
}

void stored_trace_free(struct stored_trace *stored)
{
    if (!stored)
        return;
    read_ahead_free(stored->reader);
    trace_index_clear(&stored->index);
    json_decref(stored->checkpoint);
    json_decref(stored->symbol_uses);
    free(stored->capture.streams.items);
    free(stored->progress);
    free(stored);
}

bool trace_has_tail(const struct trace *trace)
{
    return trace->state == TRACE_INDEXING ||
           (trace_is_streamed(trace) &&
            (trace->state == TRACE_LIVE || trace->state == TRACE_INTERRUPTED));
}

uint64_t trace_tail_bytes(struct store *store, const struct trace *trace)
{
    uint64_t all = catalog_event_bytes(store->catalog, trace->id, &store->open),
             decoded = json_integer_at(trace->summary, "decoded_bytes");

    return all - MIN(decoded, all);
}

/*
 * A ring that was not read at all has no whole sub-buffer left. The frame with the end of the last
 * one stays, to tell its size.
 */
static struct progress progress_of(const struct stored_trace *stored,
                                   const struct stream_index *stream)
{
    struct progress progress = stored->progress[stream - stored->index.streams.items];
    uint64_t size = stream_index_size(stream),
             unit = json_integer_at(json_object_get(stored->trace->summary, "recorder"),
                                    "subbuffer_size");

    if (stream->label.content == CONTENT_FTRACE_RING && !progress.end && unit && size >= unit)
        progress.skipped_to = size - size % unit - 1;
    return progress;
}

static bool is_needed_again(const struct stored_trace *stored, const struct stream_index *stream,
                            const struct frame_place *frame)
{
    struct progress progress = progress_of(stored, stream);

    return frame->position < progress.skipped_from ||
           frame->position + frame->plain_size > progress.skipped_to;
}

static int compare_turns(const void *a, const void *b)
{
    return COMPARE(*(const json_int_t *)a, *(const json_int_t *)b);
}

/* The ranges of turns that the next decoding may need. The last has all that are yet to come. */
static json_t *list_needed_turns(const struct stored_trace *stored)
{
    ARRAY(json_int_t) needed = {};
    json_t *ranges = json_array();
    json_int_t latest = 0;

    array_each (stream, &stored->index.streams) {
        array_each (frame, &stream->frames) {
            latest = MAX(latest, frame->turn);
            if (frame->turn && is_needed_again(stored, stream, frame) &&
                (!needed.count || needed.items[needed.count - 1] != frame->turn))
                *array_push(&needed) = frame->turn;
        }
    }
    *array_push(&needed) = latest + 1;
    array_sort(&needed, compare_turns);
    for (size_t first = 0, end = 1; end <= needed.count; end++) {
        if (end < needed.count && needed.items[end] - needed.items[end - 1] <= 1)
            continue;
        json_array_append_new(
            ranges, json_pack("[II]", needed.items[first],
                              end < needed.count ? needed.items[end - 1] : (json_int_t)INT64_MAX));
        first = end;
    }
    free(needed.items);
    return ranges;
}

int stored_trace_decode(struct stored_trace *stored, struct table_writer *writer, struct error *err)
{
    struct trace *trace = stored->trace;

    if (stored->capture.watermark == INT64_MIN)
        return 0;
    const struct format *format = format_of_capture(&stored->capture, err);

    if (!format)
        return -1;
    if (!trace->summary)
        trace->summary = json_pack("{ss s[]}", "format", format->name, "loss");
    json_object_set_new(trace->summary, "checkpoint", stored->checkpoint);
    table_writer_begin_trace(writer, trace->id);
    int status = decode_with_notes(format, &stored->capture, trace->summary, writer, err);

    read_ahead_free(stored->reader);
    stored->reader = nullptr;
    stored->checkpoint = json_incref(json_object_get(trace->summary, "checkpoint"));
    json_object_del(trace->summary, "checkpoint");
    if (!stored->checkpoint)
        return status;
    json_object_set_new(trace->summary, "decoded_bytes",
                        json_integer((json_int_t)stored->index.event_bytes));
    json_object_set_new(stored->checkpoint, "turns", list_needed_turns(stored));
    return status;
}

json_t *stored_trace_spent(const struct stored_trace *stored)
{
    json_t *spent = json_object();

    array_each (stream, &stored->index.streams) {
        struct progress progress = progress_of(stored, stream);

        if (content_is_live_events(stream->label.content))
            json_object_set_new(spent, stream->label.name,
                                json_pack("{sI sI}", "from", (json_int_t)progress.skipped_from,
                                          "to", (json_int_t)progress.skipped_to));
    }
    return spent;
}
