/* Frames in libevent's buffers. */
#pragma once

#include <event2/buffer.h>

#include "base/json.h"
#include "proto/frame.h"

/* Returns 1 with the first frame, verified and still in the buffer; 0 if it is not whole; or -1. */
int frame_peek(struct evbuffer *, struct frame *, struct span *bytes, struct error *);

/* Appends a frame whose payload is a JSON document, or nothing if that is NULL. */
void frame_encode_json(struct frame, const json_t *payload, struct buffer *out);

/* The payload of such a frame. The caller owns it. */
json_t *frame_decode_json(const struct frame *, struct span bytes, struct error *);
