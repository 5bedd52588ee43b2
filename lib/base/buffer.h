/* A growable run of bytes, and the ways to write numbers into one. */
#pragma once

#include "base/memory.h"
#include "base/reader.h"

/* All zeros is an empty buffer. */
struct buffer {
    uint8_t *bytes;
    size_t size, capacity;
};

struct buffers {
    struct buffer *items;
    size_t count, capacity;
};

void buffer_grow(struct buffer *, size_t more);
void buffer_free(struct buffer *);

/* Room for `size` more bytes. The caller adds what it used to buffer->size. */
static inline uint8_t *buffer_reserve(struct buffer *buffer, size_t size)
{
    if (buffer->capacity - buffer->size <= size)
        buffer_grow(buffer, size);
    return buffer->bytes + buffer->size;
}

/* Adds `size` bytes for the caller to fill. */
static inline uint8_t *buffer_extend(struct buffer *buffer, size_t size)
{
    uint8_t *room = buffer_reserve(buffer, size);

    buffer->size += size;
    return room;
}

static inline struct span buffer_span(const struct buffer *buffer)
{
    return span_of(buffer->bytes, buffer->size);
}

/* The content as a C string, valid until the buffer next changes. */
static inline const char *buffer_string(struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = 0;
    return (const char *)buffer->bytes;
}

static inline void put_bytes(struct buffer *buffer, const void *bytes, size_t size)
{
    if (size)
        memcpy(buffer_extend(buffer, size), bytes, size);
}

static inline void put_span(struct buffer *buffer, struct span span)
{
    put_bytes(buffer, span.bytes, span.size);
}

static inline void put_byte(struct buffer *buffer, uint8_t byte)
{
    *buffer_extend(buffer, 1) = byte;
}

/* Without its NUL. */
static inline void put_string(struct buffer *buffer, const char *string)
{
    put_bytes(buffer, string, strlen(string));
}

static inline void put_repeated(struct buffer *buffer, uint8_t byte, size_t count)
{
    memset(buffer_extend(buffer, count), byte, count);
}

/* The low `size` bytes of a value. */
static inline void store_uint(uint8_t *bytes, uint64_t value, size_t size, enum byte_order order)
{
    uint64_t ordered = order == ORDER_BIG ? htobe64(value << (64 - 8 * size)) : htole64(value);

    memcpy(bytes, &ordered, size);
}

static inline void put_uint(struct buffer *out, uint64_t value, size_t size, enum byte_order order)
{
    store_uint(buffer_extend(out, size), value, size, order);
}

void put_varint(struct buffer *, uint64_t);
void put_zigzag(struct buffer *, int64_t);

void put_decimal(struct buffer *, uint64_t);
void put_signed_decimal(struct buffer *, int64_t);
/* Lower case, with no prefix and no leading zeros. */
void put_hex(struct buffer *, uint64_t);
PRINTF_LIKE(2) void put_format(struct buffer *, const char *format, ...);
