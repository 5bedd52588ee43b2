/*
 * SQLite takes 50 to 300 ns to aggregate a row. So where a statement only aggregates one table, the
 * rows of a row group that it cannot tell apart are folded into one, and count(), sum() and their
 * like are given that row's weight as a further argument. SQLite still works out every expression.
 */
#pragma once

#include "sql/session.h"

/* A hidden column. No other's name has a space. */
#define WEIGHT_COLUMN "row weight"

/* All that a statement sees of ts or of time, unless it needs each value. */
struct clock_use {
    int64_t bucket_width; /* or 0 */
    bool has_extremes;    /* min() or max() */
};

struct folding {
    ARRAY(int) keys;            /* the other columns that it names */
    struct clock_use clocks[2]; /* by SQL_COLUMN_TS and SQL_COLUMN_TIME */
    struct buffer statement;    /* with the weights */
};

/* For the session's prepared statement, whose text this is. NULL if it has to see every row. */
struct folding *folding_plan(const struct session *, const char *text);
void folding_free(struct folding *);

/* Whether a function is known to give the same over folded rows. */
bool folding_allows_function(const char *name);
