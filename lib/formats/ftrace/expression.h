/* The arguments of an event's print format, compiled from libtraceevent's tree and evaluated. */
#pragma once

#include "base/buffer.h"
#include "formats/ftrace/field.h"

struct tep_print_arg;
struct expression;

/* What an expression is evaluated on. */
struct evaluation {
    struct span payload;
    enum byte_order order;
    size_t long_size;
};

/* NULL if the argument uses something that this cannot evaluate. */
const struct expression *expression_compile(const struct tep_print_arg *, const struct fields *,
                                            size_t long_size, struct arena *);

/* The field that the expression is, casts aside, or NULL. */
const struct field *expression_field(const struct expression *);

/* The one field that its value depends on, or NULL if there are none or several. */
const struct field *expression_sole_input(const struct expression *);

uint64_t expression_number(const struct expression *, const struct evaluation *);

/* Appends it as %s would. Returns false, having appended nothing, if its value is a number. */
bool expression_print(const struct expression *, const struct evaluation *, struct buffer *);
