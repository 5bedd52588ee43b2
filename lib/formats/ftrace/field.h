/* The fields of an event's payload. */
#pragma once

#include "base/memory.h"
#include "base/reader.h"

enum field_shape {
    FIELD_SCALAR,
    FIELD_ARRAY,
    FIELD_TAIL,     /* an array that fills the rest of the payload */
    FIELD_DATA_LOC, /* a length and an offset from the payload's start */
    FIELD_REL_LOC,  /* a length and an offset from the field's end */
};

struct field {
    const char *name;
    enum field_shape shape;
    uint32_t offset, size;
    uint32_t item_size; /* 1, 2, 4 or 8 */
    bool is_signed, is_address, is_text, is_common;
};

struct fields {
    struct field *items;
    size_t count, capacity;
};

/* The field, or NULL. */
const struct field *fields_find(const struct fields *, const char *name);

/* How long a payload must be to have the field. */
static inline uint64_t field_end(const struct field *field)
{
    return (uint64_t)field->offset + (field->shape == FIELD_TAIL ? 0 : field->size);
}

/* The field's bytes, as far as the payload has them. */
struct span field_bytes(const struct field *, struct span payload, enum byte_order);

/* An item, widened to 64 bits, or zero if there is none. A scalar is its item 0. */
uint64_t field_item(const struct field *, struct span bytes, uint64_t index, enum byte_order);

static inline uint64_t field_value(const struct field *field, struct span payload,
                                   enum byte_order order)
{
    return field_item(field, field_bytes(field, payload, order), 0, order);
}

/* The size of a C or kernel integer type by its name, or zero. Pointers count as long. */
size_t c_type_size(const char *type, size_t long_size);
bool c_type_is_signed(const char *type);
