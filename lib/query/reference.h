/* What a column's name in a query refers to. */
#pragma once

#include "base/memory.h"

enum reference_source {
    REFERENCE_STORED,
    REFERENCE_TIME,
    REFERENCE_TYPE,
    REFERENCE_HOST,
    REFERENCE_TRACE,
    REFERENCE_LABEL,
};

struct reference {
    enum reference_source source;
    const char *name; /* as the user wrote it */
    const char *path; /* a stored column's, or a label's key */
};

/* The length of the column name at the start of the text. */
size_t reference_length(const char *text);

struct reference reference_parse(struct arena *, const char *text, size_t length);

/* The stored column or label at a path, which must outlast the result. */
struct reference reference_of_path(const char *path);

bool reference_is_ts(const struct reference *);

/* Whether all of a trace's events of one type have the same value. */
static inline bool reference_is_constant(const struct reference *reference)
{
    return reference->source > REFERENCE_TIME;
}

/* The shortest name for a stored column. */
const char *reference_name_of(const char *path);

/* Keeps the candidate that is most like what the user wrote. Start with {wanted}. */
struct suggestion {
    const char *wanted, *best;
    size_t distance;
};

void suggestion_consider(struct suggestion *, const char *candidate);

/* Fails with the message, and a suggestion if there is a good one. */
int fail_suggesting(struct error *, enum error_code, const struct suggestion *, const char *what);
