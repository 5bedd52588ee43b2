/* ftrace's filter language: comparisons joined by &&, || and !. */
#pragma once

#include "query/slice.h"

enum test { TEST_EQUAL, TEST_LESS, TEST_GREATER, TEST_BITS, TEST_GLOB, TEST_ALL, TEST_ANY };

/*
 * Negation is pushed down to the comparisons, so that a null matches neither one nor its opposite.
 */
struct filter {
    enum test test;
    struct filter *next;     /* among its parent's children */
    struct filter *children; /* of TEST_ALL and TEST_ANY */

    bool is_negated;
    struct reference column;
    struct value text, number; /* the literal as each; the number is null if it is none */
};

/* The filter lives in the arena. */
struct filter *filter_parse(const char *text, struct arena *, struct error *);

/* Narrows the slice's selected rows. */
void filter_apply(const struct filter *, struct slice *);

/* Whether the comparison means anything for a column of this kind. */
bool filter_accepts(const struct filter *comparison, enum value_kind, bool is_list);
