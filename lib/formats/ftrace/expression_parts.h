/* The tree that the parser builds and the evaluator walks. */
#pragma once

#include "formats/ftrace/expression.h"

enum node {
    NODE_ATOM, /* a number, a string or a name */
    NODE_FIELD,
    NODE_CAST,
    NODE_OPERATOR,
    NODE_CHOICE,
    NODE_ITEM,
    NODE_LENGTH,
    NODE_FLAGS,
    NODE_SYMBOL,
    NODE_HEX,
    NODE_ARRAY,
    NODE_BITMASK,
};

#define OPERATOR(first, second) ((first) | (second) << 8)

struct value_name {
    uint64_t value;
    const char *name;
};

struct expression {
    enum node node;
    const struct expression *operands[3];
    const struct field *field;
    uint64_t number;  /* an atom's value, or an OPERATOR() */
    const char *text; /* an atom, or a separator */
    struct value_name *names;
    size_t name_count;

    /* The C type of its value, as far as that matters. A constant's size is zero. */
    size_t size;
    bool is_signed;

    bool is_variable; /* it has a field in it, or a name that the kernel did not resolve */
    int depth;
};
