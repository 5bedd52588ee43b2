/* What a timeline shows: one trace's time in equal bins, with each CPU's events and what ran on it.
 */
#pragma once

#include "reports/gaps.h"
#include "reports/kernel_events.h"

enum { ACTIVITY_MAX_BINS = 10000, ACTIVITY_MAX_CELLS = 1 << 22 /* bins times CPUs */ };

struct activity_bin {
    uint64_t events;
    bool is_known; /* what ran, in at least a part of it */
    uint64_t busy_ns;

    /* That ran longest at a stretch or, in a trace with no switches, that had an event. */
    struct task task;
    uint64_t task_ns; /* 0 if there is no such task */
};

/* An end that lies too far outside the bins to be looked for is TIME_UNKNOWN. */
struct activity_run {
    int64_t begin, end;
    struct task task;
};

struct activity_cpu {
    int32_t number; /* NOT_RECORDED for the events that have none */
    struct activity_bin *bins;
    ARRAY(struct activity_run) runs; /* those at least as long as a bin, but for the idle task's */
};

struct activity {
    int64_t from, to;
    uint64_t step_ns;
    size_t bin_count;
    bool has_switches;
    ARRAY(struct activity_cpu *) cpus; /* by number */
    struct gaps gaps;

    struct map cpus_by_number;
    struct text_pool texts;
};

/*
 * Takes a planned scan of one trace. Its types and filter choose the events that are counted, and
 * have no bearing on what ran. activity_clear() is needed even on failure.
 */
int activity_make(struct activity *, struct scan *, size_t most_bins, struct error *);
void activity_clear(struct activity *);

/* Appends the answer that docs/api.md describes. */
void put_activity(struct buffer *, const struct activity *, const json_t *loss,
                  bool quote_integers);
