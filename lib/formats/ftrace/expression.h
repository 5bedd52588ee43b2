/* The arguments of an event's print format, parsed and evaluated. */
#pragma once

#include "base/buffer.h"
#include "formats/ftrace/field.h"

struct expression;

/* What an expression is evaluated on. */
struct evaluation {
    struct span payload;
    enum byte_order order;
    size_t long_size;
};

/* Start with the first four members. What it gives lives in the arena. */
struct print_parser {
    const char *next; /* what follows "print fmt:" */
    const struct fields *fields;
    size_t long_size;
    struct arena *arena;
    int depth;
    bool failed;
};

/* The format string, and then each argument. NULL if it is missing, or beyond the evaluator. */
const char *print_parser_format(struct print_parser *);
const struct expression *print_parser_argument(struct print_parser *);

/* The field that the expression is, casts aside, or NULL. */
const struct field *expression_field(const struct expression *);

/* The one field that its value depends on, or NULL if there are none or several. */
const struct field *expression_sole_input(const struct expression *);

uint64_t expression_number(const struct expression *, const struct evaluation *);

/* Appends it as %s would. Returns false, having appended nothing, if its value is a number. */
bool expression_print(const struct expression *, const struct evaluation *, struct buffer *);
