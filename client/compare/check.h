/* A limit on how far a measure may move, as in: syscalls[read].p99 < +10% task=nginx */
#pragma once

#include "base/json.h"

struct check {
    char *text;    /* as it was written */
    char *source;  /* a report, or "query" */
    char *row;     /* the leading keys of a row, joined by commas; NULL for the total */
    char *column;  /* or a query's function */
    bool is_floor; /* the measure must not fall, rather than not rise */
    double limit;  /* signed; a fraction if relative, and in nanoseconds if a duration */
    bool is_relative, is_duration, is_exact;
    json_t *options;
};

struct checks {
    struct check *items;
    size_t count, capacity;
};

/* Adds a check. */
int checks_parse(struct checks *, const char *text, struct error *);

/* Adds one for each line of a file. Empty lines and those that begin with # are passed over. */
int checks_read(struct checks *, const char *path, struct error *);

void checks_clear(struct checks *);

static inline bool check_is_of_query(const struct check *check)
{
    return strcmp(check->source, "query") == 0;
}
