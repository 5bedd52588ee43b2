#include "formats/ftrace/field.h"

#include <ctype.h>

const struct field *fields_find(const struct fields *fields, const char *name)
{
    array_each (field, fields)
        if (name && strcmp(field->name, name) == 0)
            return field;
    return nullptr;
}

struct span field_bytes(const struct field *field, struct span payload, enum byte_order order)
{
    uint64_t offset = field->offset, size = field->shape == FIELD_TAIL ? UINT32_MAX : field->size;

    if (field->shape >= FIELD_DATA_LOC && field_end(field) <= payload.size) {
        uint32_t location = load_uint(payload.bytes + offset, field->size, order);

        offset = (location & 0xffff) + (field->shape == FIELD_REL_LOC ? field_end(field) : 0);
        size = location >> 16;
    }
    offset = MIN(offset, payload.size);
    return span_of(payload.bytes + offset, MIN(size, payload.size - offset));
}

uint64_t field_item(const struct field *field, struct span bytes, uint64_t index,
                    enum byte_order order)
{
    size_t size = field->item_size;

    if (index >= bytes.size || (index + 1) * size > bytes.size)
        return 0;
    return widen(load_uint(bytes.bytes + index * size, size, order), size, field->is_signed);
}

/* Whether the type's name has this word in it, perhaps after underscores, as __u8 has u8. */
static bool mentions(const char *type, const char *word)
{
    for (const char *at = type; (at = strstr(at, word)); at++) {
        unsigned char after = at[strlen(word)];

        if ((at == type || !isalnum((unsigned char)at[-1])) && !isalnum(after) && after != '_')
            return true;
    }
    return false;
}

size_t c_type_size(const char *type, size_t long_size)
{
    enum { LONG = 0 };
    static const struct {
        const char *word;
        size_t size;
    } types[] = {
        {"long long", 8}, {"long", LONG},  {"size_t", LONG}, {"ssize_t", LONG}, {"cpumask_t", LONG},
        {"char", 1},      {"bool", 1},     {"u8", 1},        {"s8", 1},         {"uint8_t", 1},
        {"short", 2},     {"u16", 2},      {"s16", 2},       {"be16", 2},       {"uint16_t", 2},
        {"int", 4},       {"unsigned", 4}, {"u32", 4},       {"s32", 4},        {"be32", 4},
        {"uint32_t", 4},  {"pid_t", 4},    {"gfp_t", 4},     {"u64", 8},        {"s64", 8},
        {"uint64_t", 8},  {"loff_t", 8},
    };

    if (strchr(type, '*'))
        return long_size;
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (mentions(type, types[i].word))
            return types[i].size == LONG ? long_size : types[i].size;
    return 0;
}

bool c_type_is_signed(const char *type)
{
    static const char *const words[] = {"long", "int", "short", "s8",      "s16",
                                        "s32",  "s64", "pid_t", "ssize_t", "loff_t"};

    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (mentions(type, words[i]))
            return !mentions(type, "unsigned") && !strchr(type, '*');
    return false;
}
