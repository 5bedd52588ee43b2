/* Counted strings, pools that keep one copy of each, and repair of bytes that should be UTF-8. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"

/* The bytes are aligned for 64-bit values and followed by a NUL. */
struct text {
    uint32_t size;
    uint32_t number : 31; /* in a pool: how many texts came before it */
    bool is_known_utf8 : 1;
    char bytes[];
};

static inline struct span text_span(const struct text *text)
{
    return span_of(text->bytes, text->size);
}

struct text *text_new(struct arena *, struct span);

/* Within one pool, equal texts are the same pointer. All zeros is an empty pool. */
struct text_pool {
    struct arena arena;
    struct map by_hash;
    struct map derived; /* for the pool's user: what it made of a text, by that text's number */
};

const struct text *text_intern(struct text_pool *, struct span);
/* The same, with U+FFFD in place of whatever is not UTF-8. */
const struct text *text_intern_utf8(struct text_pool *, struct span);
void text_pool_clear(struct text_pool *);

/* Appends the bytes, with U+FFFD in place of whatever is not UTF-8. */
void put_utf8(struct buffer *, struct span);
/* The same, and control characters are spelled out, so that a terminal or a log shows them. */
void put_printable(struct buffer *, struct span);
