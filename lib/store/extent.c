#include "store/extent.h"

uint64_t extent_encode(const struct trace_index *trace, struct buffer *out)
{
    uint64_t size_bytes = 0;

    array_each (stream, &trace->streams) {
        if (!stream->frames.count)
            continue;
        put_varint(out, strlen(stream->label.name));
        put_string(out, stream->label.name);
        put_varint(out, stream->label.content);
        put_varint(out, stream->label.byte_order);
        put_varint(out, stream->label.word_size);
        put_varint(out, stream->frames.count);
        array_each (frame, &stream->frames) {
            put_varint(out, frame->position);
            put_varint(out, frame->plain_size);
            put_varint(out, frame->offset);
            put_varint(out, 2 * frame->size + frame->has_spare);
            size_bytes += frame_place_room(frame);
        }
    }
    return size_bytes;
}

static struct stream_label read_label(struct reader *r)
{
    struct span name = read_span(r, read_varint(r));
    struct stream_label label = {};

    if (name.size)
        memcpy(label.name, name.bytes, MIN(name.size, FRAME_MAX_NAME_SIZE));
    label.content = read_varint(r);
    label.byte_order = read_varint(r);
    label.word_size = read_varint(r);
    return label;
}

void extent_decode(struct span extent, uint64_t segment, uint32_t turn, struct trace_index *trace)
{
    for (struct reader r = reader_over(extent, ORDER_LITTLE); r.left;) {
        struct stream_label label = read_label(&r);
        struct stream_index *stream = trace_index_stream(trace, &label);

        for (uint64_t count = read_varint(&r); count && r.left; count--) {
            struct frame_place *frame = array_push(&stream->frames);

            frame->segment = segment;
            frame->turn = turn;
            frame->position = read_varint(&r);
            frame->plain_size = read_varint(&r);
            frame->offset = read_varint(&r);
            frame->size = read_varint(&r);
            frame->has_spare = frame->size % 2;
            frame->size /= 2;
        }
    }
}
