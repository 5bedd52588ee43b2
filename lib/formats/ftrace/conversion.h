/* The conversions of the kernel's printf, which has many kinds of %p. */
#pragma once

#include "formats/ftrace/symbols.h"

enum { AMOUNT_NONE = -1, AMOUNT_FROM_ARGUMENT = -2 };

/* Literal text and the conversion that follows it. */
struct conversion {
    struct span literal;
    char letter; /* or 0 if there is no conversion */
    char flags[6];
    int width, precision;
    size_t size;       /* of the argument, in bytes */
    char extension[8]; /* what follows %p */
};

/* Returns what is left of the format, which must not be empty. */
const char *conversion_parse(const char *format, size_t long_size, struct conversion *);

/* Give AMOUNT_FROM_ARGUMENT its value. */
void conversion_set_width(struct conversion *, uint64_t argument);
void conversion_set_precision(struct conversion *, uint64_t argument);

/* Whether it is a %p that names a symbol, or one that shows what the pointer points to. */
bool conversion_names_symbol(const struct conversion *);
bool conversion_dereferences(const struct conversion *);

/* Prints an integer, a character or a pointer. For %s the value is a string's address. */
void conversion_print_value(const struct conversion *, uint64_t, struct symbols *, struct buffer *);

/* Applies the width and precision to the text from `start` to the buffer's end. */
void conversion_fit(const struct conversion *, struct buffer *, size_t start);

/* Prints the bytes that a dereferencing %p points to. */
void conversion_print_object(const struct conversion *, struct span, enum byte_order,
                             struct buffer *);

/* Prints bytes in hexadecimal. The separator may be 0. */
void print_hex_bytes(struct span, char separator, struct buffer *);
