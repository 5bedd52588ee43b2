/* Writing Protocol Buffers. */
#pragma once

#include "base/buffer.h"

enum wire_type { WIRE_VARINT, WIRE_FIXED64, WIRE_BYTES };

static inline void protobuf_tag(struct buffer *out, unsigned field, enum wire_type type)
{
    put_varint(out, field << 3 | type);
}

/* Any integer type but sint32 and sint64. */
static inline void protobuf_integer(struct buffer *out, unsigned field, uint64_t value)
{
    protobuf_tag(out, field, WIRE_VARINT);
    put_varint(out, value);
}

static inline void protobuf_fixed64(struct buffer *out, unsigned field, uint64_t bits)
{
    protobuf_tag(out, field, WIRE_FIXED64);
    put_uint(out, bits, 8, ORDER_LITTLE);
}

static inline void protobuf_bytes(struct buffer *out, unsigned field, struct span bytes)
{
    protobuf_tag(out, field, WIRE_BYTES);
    put_varint(out, bytes.size);
    put_span(out, bytes);
}

/* Starts a message or a packed list. Returns what protobuf_end() needs. */
static inline size_t protobuf_begin(struct buffer *out, unsigned field)
{
    protobuf_tag(out, field, WIRE_BYTES);
    put_byte(out, 0);
    return out->size;
}

/* One byte was kept for the length. A longer message moves up to make room. */
static inline void protobuf_end(struct buffer *out, size_t start)
{
    size_t size = out->size - start, extra = 0;

    for (size_t rest = size >> 7; rest; rest >>= 7)
        extra++;
    if (extra) {
        buffer_extend(out, extra);
        memmove(out->bytes + start + extra, out->bytes + start, size);
    }
    for (size_t i = 0; i <= extra; i++, size >>= 7)
        out->bytes[start - 1 + i] = (size & 0x7f) | (i < extra ? 0x80 : 0);
}
