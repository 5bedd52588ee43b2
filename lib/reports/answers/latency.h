/* What the latency reports share: intervals become totals, groups, a histogram and the worst. */
#pragma once

#include "reports/answers/breakdown.h"

/* One of the longest intervals. */
struct outlier {
    struct interval interval;
    const struct trace_view *view;
    json_t *notes; /* a cell for each of the style's note_columns */
};

struct latency_style {
    struct vocabulary vocabulary;
    bool (*has_failed)(const struct interval *); /* or NULL */
    bool has_bytes;
    const char *note_columns; /* as for sheet_add_columns(), or NULL */
};

struct latency {
    struct report_run *run;
    const struct latency_style *style;
    const struct trace_view *view;
    struct breakdown breakdown;
    ARRAY(struct outlier) worst; /* longest first */
    size_t worst_limit;
    uint64_t worst_up_to_ns;
};

/* latency_close() is needed even on failure. */
int latency_open(struct latency *, struct report_run *, const struct latency_style *,
                 struct error *);
void latency_close(struct latency *);

/* The intervals that follow are of this trace. */
void latency_enter_trace(struct latency *, const struct trace_view *);

/*
 * Counts an interval, if the run selects it. If it is among the worst so far, this returns it as
 * that, for the caller to add notes.
 */
struct outlier *latency_add(struct latency *, const struct interval *);
void latency_drop(struct latency *, const struct interval *);

/* Adds the tables to the answer. Returns "total", whose one row the caller may extend. */
struct sheet *latency_write(struct latency *);

/* Fails with `lack`, unless some trace has one of the kinds of interval. Others are skipped. */
int select_with_intervals(struct scan *, unsigned kinds, const char *lack, struct error *);
