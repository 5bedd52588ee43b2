/* Field classes of CTF 2, compiled for reading. */
#pragma once

#include "base/json.h"
#include "base/text.h"

enum node_kind {
    NODE_INTEGER,
    NODE_VARINT,
    NODE_REAL,
    NODE_STRING, /* up to a NUL */
    NODE_TEXT,   /* a number of bytes */
    NODE_LIST,   /* of integers */
    NODE_ARRAY,  /* of anything else */
    NODE_STRUCTURE,
    NODE_VARIANT,
    NODE_OPTIONAL,
};

/* What an integer means to the decoder. */
enum meaning {
    MEANS_NOTHING,
    MEANS_MAGIC,
    MEANS_STREAM_CLASS,
    MEANS_STREAM,
    MEANS_CLOCK,
    MEANS_END_CLOCK,
    MEANS_CONTENT_BITS,
    MEANS_PACKET_BITS,
    MEANS_DISCARDED,
    MEANS_SEQUENCE,
    MEANS_CPU,
    MEANS_EVENT_CLASS,
    MEANING_COUNT
};

struct range {
    uint64_t first, last;
    const struct text *label; /* of an enumeration */
    struct node *option;      /* of a variant */
};

struct node {
    enum node_kind kind;
    enum byte_order order;
    enum meaning meaning;
    uint8_t bits;
    bool is_signed, is_hex;
    uint32_t alignment; /* in bits */

    /*
     * Where an integer's last value is kept; or where a length or selector is, if that is not
     * fixed.
     */
    uint32_t slot;
    uint64_t length;

    struct node *child, *next;
    const struct node *then; /* what is read after it, with structures laid out in a line */
    uint64_t fixed_bits;     /* of a scope whose size is always the same; or 0 */
    const char *name;
    const char *column; /* NULL if it is no part of an event */
    const struct range *ranges;
    size_t range_count;
};

enum scope_kind {
    SCOPE_PACKET_HEADER,
    SCOPE_PACKET_CONTEXT,
    SCOPE_EVENT_HEADER,
    SCOPE_COMMON_CONTEXT,
    SCOPE_SPECIFIC_CONTEXT,
    SCOPE_PAYLOAD
};

/* Start with the first two members. */
struct compiler {
    bool is_tsdl;
    enum byte_order order; /* of fields that state none */

    json_t *aliases;
    json_t *slots;     /* by path; slot 0 is none */
    json_t *visible;   /* the classes of the integers that come before, by path */
    const char *clock; /* the last that a field named */
    uint32_t meanings; /* a bit for each that has been met */
    size_t node_count;
    enum scope_kind scope;
    const char *mistake;
    struct arena memory;
};

void compiler_clear(struct compiler *);
size_t compiler_slot_count(const struct compiler *);

/* Returns NULL for no class. After a mistake, the nodes must not be used. */
const struct node *compile_scope(struct compiler *, enum scope_kind, json_t *field_class);

static inline const struct range *node_range(const struct node *node, uint64_t value)
{
    for (const struct range *range = node->ranges; range < node->ranges + node->range_count;
         range++)
        if (value - range->first <= range->last - range->first)
            return range;
    return nullptr;
}
