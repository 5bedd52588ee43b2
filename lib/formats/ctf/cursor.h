/*
 * Reads fields by their nodes. After an overrun it reads nothing more, so one check at the end is
 * enough.
 */
#pragma once

#include "formats/ctf/node.h"

/* A value that becomes a cell. */
struct leaf {
    const struct node *node;
    uint64_t value; /* or where its bytes start: a text's in the packet, a list's or array's in
                       `spelled` */
    size_t size;
};

struct cursor {
    const uint8_t *packet;
    uint64_t at, end; /* in bits */
    bool overrun;
    uint64_t empty_items; /* of arrays in this packet, that took no bits */
    uint64_t *slots;
    uint64_t meant[MEANING_COUNT];
    uint8_t
        meant_bits[MEANING_COUNT]; /* the size of each one's field, or 0 if it has not been read */

    ARRAY(struct leaf) leaves;
    struct buffer spelled;
    uint64_t shape; /* a hash of the options that were taken, which settle the leaves' nodes */
};

void cursor_clear(struct cursor *);

/* Goes to the start of a packet, with no leaves. */
void cursor_start(struct cursor *, struct span packet);

/* Does nothing for NULL. */
void cursor_read(struct cursor *, const struct node *);

/* Moves past a scope whose values nobody needs. */
void cursor_skip(struct cursor *, const struct node *scope);

/* A counter that shows only its low bits has wrapped if they have gone down. */
static inline uint64_t counter_advance(uint64_t counter, uint64_t low, unsigned bits)
{
    return counter + ((low - counter) & UINT64_MAX >> (64 - bits));
}
