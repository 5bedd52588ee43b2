#include "store/frame_index.h"

struct stream_index *trace_index_stream(struct trace_index *trace, const struct stream_label *label)
{
    array_each (stream, &trace->streams)
        if (strcmp(stream->label.name, label->name) == 0)
            return stream;
    struct stream_index *stream = array_push(&trace->streams);

    stream->label = *label;
    return stream;
}

void trace_index_clear(struct trace_index *trace)
{
    array_each (stream, &trace->streams)
        free(stream->frames.items);
    free(trace->streams.items);
    *trace = (struct trace_index){};
}

static int compare_positions(const void *a, const void *b)
{
    return COMPARE(((const struct frame_place *)a)->position,
                   ((const struct frame_place *)b)->position);
}

void trace_index_sort(struct trace_index *trace)
{
    array_each (stream, &trace->streams)
        for (size_t i = 1; i < stream->frames.count; i++)
            if (compare_positions(&stream->frames.items[i - 1], &stream->frames.items[i]) > 0)
                array_sort(&stream->frames, compare_positions);
}

uint64_t stream_index_size(const struct stream_index *stream)
{
    if (!stream->frames.count)
        return 0;
    const struct frame_place *last = &stream->frames.items[stream->frames.count - 1];

    return last->position + last->plain_size;
}

static int compare_to_frame(const void *key, const void *item)
{
    const struct frame_place *frame = item;
    uint64_t position = *(const uint64_t *)key;

    return position < frame->position ? -1 : position - frame->position >= frame->plain_size;
}

const struct frame_place *stream_index_find(const struct stream_index *stream, uint64_t position)
{
    return bsearch(&position, stream->frames.items, stream->frames.count,
                   sizeof *stream->frames.items, compare_to_frame);
}

void segment_index_add(struct segment_index *index, const struct frame *frame, uint64_t offset)
{
    static const struct stream_label control;
    struct trace_index *trace = map_get(&index->traces, frame->trace);

    if (frame->kind == FRAME_SYNCED)
        return;
    if (!trace) {
        map_put(&index->traces, frame->trace, trace = allocate(1, sizeof *trace));
        trace->watermark = INT64_MIN;
    }
    if (frame->kind == FRAME_WATERMARK) {
        trace->watermark = MAX(trace->watermark, frame->time);
        return;
    }
    struct stream_index *stream =
        trace_index_stream(trace, frame->kind == FRAME_DATA ? &frame->stream : &control);
    struct frame_place *last =
        stream->frames.count ? &stream->frames.items[stream->frames.count - 1] : nullptr;

    trace->stored_bytes += frame_size(frame);
    if (last && frame->kind == FRAME_DATA && last->position == frame->position) {
        last->has_spare = true;
        return;
    }
    *array_push(&stream->frames) = (struct frame_place){
        frame->position, index->segment, frame->plain_size, offset, frame_size(frame)};
    trace->event_bytes += content_is_live_events(stream->label.content) ? frame->plain_size : 0;
}

static void free_trace(void *trace)
{
    trace_index_clear(trace);
    free(trace);
}

void segment_index_reset(struct segment_index *index, uint64_t segment)
{
    map_clear(&index->traces, free_trace);
    *index = (struct segment_index){.segment = segment};
}
