#include "index/stored_trace.h"

#include <inttypes.h>

#include "index/read_ahead.h"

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
    if (!stored->reader)
        stored->reader = read_ahead_new(stored->storage);
    return read_ahead_load(stored->reader, index, place, out, err);
}

struct stored_trace *stored_trace_new(struct store *store, struct trace *trace)
{
    struct stored_trace *stored = allocate(1, sizeof *stored);

    stored->trace = trace;
    stored->storage = &store->storage;
    stored->index = catalog_index_trace(store->catalog, trace->id, &store->open);
    stored->checkpoint = catalog_get_checkpoint(store->catalog, trace->id);
    stored->capture.watermark =
        trace->is_closed ? INT64_MAX : MIN(stored->index.watermark, INT64_MAX - 1);
    array_each (stream, &stored->index.streams)
        *array_push(&stored->capture.streams) =
            (struct stream){stream->label, stream_index_size(stream), load_frame, stored};
    return stored;
}

void stored_trace_free(struct stored_trace *stored)
{
    if (!stored)
        return;
    read_ahead_free(stored->reader);
    trace_index_clear(&stored->index);
    json_decref(stored->checkpoint);
    free(stored->capture.streams.items);
    free(stored);
}

bool trace_has_tail(const struct trace *trace)
{
    return trace->state == TRACE_INDEXING ||
           (trace_is_streamed(trace) &&
            (trace->state == TRACE_LIVE || trace->state == TRACE_INTERRUPTED));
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
    int status = format->decode(&stored->capture, trace->summary, writer, err);

    read_ahead_free(stored->reader);
    stored->reader = NULL;
    stored->checkpoint = json_incref(json_object_get(trace->summary, "checkpoint"));
    json_object_del(trace->summary, "checkpoint");
    return status;
}
