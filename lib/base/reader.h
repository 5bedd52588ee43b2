/* The one way to read foreign bytes: bounded, in the writer's byte order, with sticky failure. */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

enum byte_order { ORDER_UNKNOWN, ORDER_LITTLE, ORDER_BIG };

#define ORDER_NATIVE (BYTE_ORDER == BIG_ENDIAN ? ORDER_BIG : ORDER_LITTLE)

/* Bytes that somebody else owns. */
struct span {
    const uint8_t *bytes;
    size_t size;
};

static inline struct span span_of(const void *bytes, size_t size)
{
    return (struct span){bytes, size};
}

static inline struct span span_of_string(const char *string)
{
    return span_of(string, strlen(string));
}

/* The part before the first NUL, or all of it. */
static inline struct span span_to_nul(struct span span)
{
    return span_of(span.bytes, span.size ? strnlen((const char *)span.bytes, span.size) : 0);
}

static inline bool span_starts_with(struct span span, struct span prefix)
{
    return span.size >= prefix.size &&
           (!prefix.size || memcmp(span.bytes, prefix.bytes, prefix.size) == 0);
}

static inline bool span_equal(struct span a, struct span b)
{
    return a.size == b.size && span_starts_with(a, b);
}

/* An unsigned integer of 1, 2, 4 or 8 bytes, for hot paths that have checked their bounds. */
static inline uint64_t load_uint(const uint8_t *bytes, size_t size, enum byte_order order)
{
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;

    switch (size) {
    case 8:
        memcpy(&u64, bytes, 8);
        return order == ORDER_BIG ? be64toh(u64) : le64toh(u64);
    case 4:
        memcpy(&u32, bytes, 4);
        return order == ORDER_BIG ? be32toh(u32) : le32toh(u32);
    case 2:
        memcpy(&u16, bytes, 2);
        return order == ORDER_BIG ? be16toh(u16) : le16toh(u16);
    default:
        return bytes[0];
    }
}

/* The order in which the four bytes at an offset read as this number, if they do in either. */
static inline enum byte_order order_of_magic(struct span span, size_t offset, uint32_t magic)
{
    for (enum byte_order order = ORDER_LITTLE; order <= ORDER_BIG && span.size >= offset + 4;
         order++)
        if (load_uint(span.bytes + offset, 4, order) == magic)
            return order;
    return ORDER_UNKNOWN;
}

/* The low `size` bytes of a value, widened to 64 bits. */
static inline uint64_t widen(uint64_t value, size_t size, bool is_signed)
{
    unsigned unused = (64 - 8 * size) & 63;

    return is_signed ? (uint64_t)((int64_t)(value << unused) >> unused) : value << unused >> unused;
}

/* After an overrun every read gives zero or an empty span, so one check at the end is enough. */
struct reader {
    const uint8_t *next;
    size_t left;
    enum byte_order order;
    bool overrun;
};

static inline struct reader reader_over(struct span span, enum byte_order order)
{
    return (struct reader){span.bytes ? span.bytes : (const uint8_t *)"", span.size, order, false};
}

static inline void reader_fail(struct reader *r)
{
    r->overrun = true;
    r->left = 0;
}

static inline struct span read_span(struct reader *r, uint64_t size)
{
    if (size > r->left) {
        reader_fail(r);
        size = 0;
    }
    r->next += size;
    r->left -= size;
    return span_of(r->next - size, size);
}

static inline uint64_t read_uint(struct reader *r, size_t size)
{
    struct span span = read_span(r, size);

    return span.size ? load_uint(span.bytes, size, r->order) : 0;
}

static inline uint8_t read_u8(struct reader *r)
{
    return read_uint(r, 1);
}

static inline uint16_t read_u16(struct reader *r)
{
    return read_uint(r, 2);
}

static inline uint32_t read_u32(struct reader *r)
{
    return read_uint(r, 4);
}

static inline uint64_t read_u64(struct reader *r)
{
    return read_uint(r, 8);
}

/* A NUL-terminated string, in place. */
static inline const char *read_string(struct reader *r)
{
    struct span string = read_span(r, span_to_nul(span_of(r->next, r->left)).size + 1);

    return string.size ? (const char *)string.bytes : "";
}

/* A line without its newline. The last line needs none. */
static inline struct span read_line(struct reader *r)
{
    const uint8_t *newline = memchr(r->next, '\n', r->left);
    struct span line = read_span(r, newline ? (size_t)(newline - r->next) : r->left);

    read_span(r, newline != nullptr);
    return line;
}

/* ULEB128. */
static inline uint64_t read_varint(struct reader *r)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = read_u8(r);

        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    reader_fail(r);
    return 0;
}

static inline int64_t read_zigzag(struct reader *r)
{
    uint64_t value = read_varint(r);

    return (int64_t)(value >> 1 ^ -(value & 1));
}

/* Digits of base 10 or 16, up to and including the first byte that is not one. */
static inline uint64_t read_digits(struct reader *r, unsigned base)
{
    uint64_t value = 0;

    while (r->left) {
        unsigned c = read_u8(r), letter = (c | 0x20) - 'a';
        unsigned digit = c - '0' < 10 ? c - '0' : letter < 6 ? letter + 10 : base;

        if (digit >= base)
            break;
        value = value * base + digit;
    }
    return value;
}
