#include "proto/frame_stream.h"

enum { JSON_MAX_BYTES = 1 << 20 };

static struct span first_bytes(struct evbuffer *input, size_t size)
{
    size = MIN(size, evbuffer_get_length(input));
    return span_of(size ? allocated(evbuffer_pullup(input, (ssize_t)size)) : "", size);
}

int frame_peek(struct evbuffer *input, struct frame *frame, struct span *bytes, struct error *err)
{
    int found = frame_decode_header(first_bytes(input, FRAME_MAX_HEADER_SIZE), frame, err);

    if (found <= 0 || evbuffer_get_length(input) < frame_size(frame))
        return MIN(found, 0);
    *bytes = first_bytes(input, frame_size(frame));
    return frame_verify(frame, *bytes, err) ? -1 : 1;
}

void frame_encode_json(struct frame frame, const json_t *payload, struct buffer *out)
{
    struct buffer text = {};

    if (payload)
        put_json(&text, payload, false);
    frame_encode(&frame, buffer_span(&text), nullptr, out);
    buffer_free(&text);
}

json_t *frame_decode_json(const struct frame *frame, struct span bytes, struct error *err)
{
    if (frame->codec == CODEC_NONE && frame->stored_size <= JSON_MAX_BYTES)
        return json_parse_object(frame_payload(frame, bytes), "the frame's payload", err);
    error_set(err, E_INVALID, "a JSON payload must be uncompressed and at most 1 MiB");
    return nullptr;
}
