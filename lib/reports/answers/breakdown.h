/* Intervals in groups, by the keys that a report's "by" names. */
#pragma once

#include "reports/answers/durations.h"
#include "reports/answers/sheet.h"
#include "reports/intervals.h"

enum { BREAKDOWN_MAX_KEYS = 8 };

/* What a report calls an interval's name and its class. Each may be NULL, if it has none. */
struct vocabulary {
    const char *name, *class;
    const char *(*class_of)(const struct interval *); /* a constant */
};

struct group {
    uint64_t count, total_ns;
    uint64_t flagged, size_bytes; /* as the report likes */
    struct durations durations;
    uint64_t cells[BREAKDOWN_MAX_KEYS]; /* of its keys */
};

struct breakdown_key {
    enum { BY_COMM, BY_TID, BY_CPU, BY_HOST, BY_TRACE, BY_NAME, BY_CLASS, BY_LABEL } source;
    const char *name;
    const struct text *value; /* in the current trace, of a key that is the trace's */
};

struct breakdown {
    struct report_run *run;
    const struct vocabulary *vocabulary;
    struct breakdown_key keys[BREAKDOWN_MAX_KEYS];
    size_t key_count;
    struct map by_cells; /* a hash that another group has taken passes on to the next one */
    ARRAY(struct group *) groups;
};

/* `keys` are joined by commas. breakdown_close() is needed even on failure. */
int breakdown_open(struct breakdown *, struct report_run *, const char *keys,
                   const struct vocabulary *, struct error *);
void breakdown_close(struct breakdown *);

/* The intervals that follow are of this trace. */
void breakdown_enter_trace(struct breakdown *, const struct trace_view *);

/* The interval's group. Its texts must be in the run's pool. */
struct group *breakdown_find(struct breakdown *, const struct interval *);

/* Sorts the groups by falling total_ns, and begins their table with its keys' columns. */
struct sheet *breakdown_begin_sheet(struct breakdown *);
void breakdown_put_keys(const struct breakdown *, const struct group *, struct sheet *);

static inline uint64_t duration_of(const struct interval *interval)
{
    return ((uint64_t)interval->end - (uint64_t)interval->begin) & INT64_MAX;
}
