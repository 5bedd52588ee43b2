#include "table/delta.h"

enum { BLOCK = 128, MINIBLOCKS = 4, MINIBLOCK = BLOCK / MINIBLOCKS };

static void pack(const uint64_t *values, unsigned width, struct buffer *out)
{
    uint8_t *next = buffer_reserve(out, sizeof(uint64_t) * (MINIBLOCK + 1));
    uint64_t word = 0;
    unsigned filled = 0;

    /* Branch-free: the word is stored every time, and left behind once it is full. */
    for (size_t i = 0; i < MINIBLOCK; i++) {
        uint64_t overflow = values[i] >> 1 >> (63 - filled);

        word |= values[i] << filled;
        store_uint(next, word, 8, ORDER_LITTLE);
        filled += width;
        next += (size_t)filled / 64 * 8;
        word = filled >= 64 ? overflow : word;
        filled %= 64;
    }
    store_uint(next, word, 8, ORDER_LITTLE);
    out->size += MINIBLOCK * width / 8;
}

/* Encodes the steps from values[-1] to values[count - 1]. */
static void encode_block(const uint64_t *values, size_t count, struct buffer *out)
{
    uint64_t deltas[BLOCK] = {};
    uint8_t widths[MINIBLOCKS] = {};
    int64_t least = INT64_MAX;

    for (size_t i = 0; i < count; i++) {
        deltas[i] = values[i] - (values - 1)[i];
        least = MIN(least, (int64_t)deltas[i]);
    }
    for (size_t first = 0; first < count; first += MINIBLOCK) {
        uint64_t all_bits = 0;

        for (size_t i = first; i < MIN(first + MINIBLOCK, count); i++)
            all_bits |= deltas[i] -= least;
        widths[first / MINIBLOCK] = all_bits ? 64 - __builtin_clzll(all_bits) : 0;
    }
    put_zigzag(out, least);
    put_bytes(out, widths, sizeof widths);
    for (size_t first = 0; first < count; first += MINIBLOCK)
        pack(deltas + first, widths[first / MINIBLOCK], out);
}

void delta_encode(const uint64_t *values, size_t count, struct buffer *out)
{
    put_varint(out, BLOCK);
    put_varint(out, MINIBLOCKS);
    put_varint(out, count);
    put_zigzag(out, (int64_t)values[0]);
    for (size_t first = 1; first < count; first += BLOCK)
        encode_block(values + first, MIN(BLOCK, count - first), out);
}

/* Continues from values[-1]. */
static void decode_miniblock(struct reader *r, unsigned width, uint64_t least, uint64_t *values,
                             size_t count)
{
    uint8_t padded[sizeof(uint64_t) * (MINIBLOCK + 2)];
    struct span packed = read_span(r, MINIBLOCK * width / 8);
    uint64_t mask = width ? UINT64_MAX >> (64 - width) : 0, value = values[-1];
    const uint8_t *bytes = packed.bytes;

    if (r->overrun)
        return;
    if (r->left < 16) /* loads reach past the last value */
        bytes = memcpy(memset(padded, 0, sizeof padded), bytes, packed.size);
    for (size_t i = 0, bit = 0; i < count; i++, bit += width) {
        uint64_t delta = load_uint(bytes + bit / 8, 8, ORDER_LITTLE) >> bit % 8;

        if (width > 56)
            delta |= (uint64_t)bytes[bit / 8 + 8] << 1 << (63 - bit % 8);
        values[i] = value += least + (delta & mask);
    }
}

void delta_decode(struct reader *r, uint64_t *values, size_t count)
{
    uint64_t block = read_varint(r), miniblocks = read_varint(r), stated_count = read_varint(r);

    if (block != BLOCK || miniblocks != MINIBLOCKS || stated_count != count)
        reader_fail(r);
    values[0] = read_zigzag(r);
    for (size_t next = 1; next < count && !r->overrun;) {
        uint64_t least = read_zigzag(r);
        struct span widths = read_span(r, MINIBLOCKS);

        for (size_t i = 0; i < widths.size && next < count && !r->overrun; i++, next += MINIBLOCK) {
            if (widths.bytes[i] > 64)
                reader_fail(r);
            else
                decode_miniblock(r, widths.bytes[i], least, values + next,
                                 MIN(MINIBLOCK, count - next));
        }
    }
}
