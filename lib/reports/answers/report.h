/* The reports. docs/reports.md describes them. */
#pragma once

#include "reports/selection.h"

/* A report that is being made. Its scan has been planned, and its options checked. */
struct report_run {
    const struct report *report;
    json_t *request;
    struct scan *scan;
    int64_t limit; /* or INT64_MAX */
    struct task_choice tasks;
    struct text_pool texts;

    bool quote_integers;
    ARRAY(struct sheet *) sheets;
    uint64_t dropped; /* pairs that straddle lost data */
};

typedef int report_fn(struct report_run *, struct error *);

struct report {
    const char *name;
    report_fn *make;
    const char *options; /* besides those of all reports, separated by spaces */
    const char *default_keys;
    const char *summary;
};

report_fn report_summary, report_cpu, report_wakeup, report_syscalls, report_irq, report_block,
    report_span, report_flame;

/* A text option's value or default, or NULL. */
const char *report_option(const struct report_run *, const char *name);

/* What GET /v1/reports answers. The caller owns it. */
json_t *reports_describe();

/* Opens a scan for the request and appends the answer. The scan must be closed even on failure. */
int report_answer(const char *name, json_t *request, struct store *, struct scan *,
                  bool quote_integers, struct buffer *, struct error *);
