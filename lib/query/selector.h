/* Selectors, which choose traces: "service=db,host=web-*,age<1h,last=5", or a list of ids. */
#pragma once

#include "store/catalog.h"
#include "table/schema.h"

struct trace_page {
    int64_t before_sequence;
    size_t limit;
};

/* Appends a page of the traces that match, newest first. An id that names no trace is an error. */
int select_traces(struct catalog *, const char *text, struct trace_page, struct traces *,
                  struct error *);

/* Returns 1 if a selector picks the machine with this "host" and these "labels", 0, or -1. */
int selector_picks_machine(const char *text, json_t *description, struct error *);

/* Whether a "type" parameter, which may be NULL, selects events of this schema. */
bool type_matches(const char *pattern, const struct schema *);

/* The host that was given for the trace, or else the one that its capture names, or NULL. */
const char *trace_host(const struct trace *);

/* The label's value, or NULL. */
const char *trace_label(const struct trace *, const char *key);
