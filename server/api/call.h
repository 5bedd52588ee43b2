/* A request as a worker sees it. */
#pragma once

#include "base/output.h"
#include "proto/trace_id.h"
#include "query/scan.h"
#include "server/jobs/worker.h"

struct call {
    struct output output; /* first, so that one converts to the other */
    struct store *store;
    char trace[TRACE_ID_DIGITS + 1]; /* the path's ID */
    const char *name;                /* the path's NAME, or NULL */
    json_t *parameters, *body;
    json_t *resumed; /* what call_again() was given last time, or NULL */
    bool quote_integers;

    /* These go out with the first output. Until then a failure is still an error response. */
    int status;
    const char *content_type;
    json_t *headers;

    bool has_begun;
    json_t *result;
};

typedef int call_fn(struct call *, struct error *);

call_fn list_traces, show_trace, show_upload, list_types, list_tables, list_events, export_trace,
    answer_query, answer_sql, list_reports, answer_report, answer_timeline, export_selection;

job_fn run_call_job;

/* A parameter's value, or NULL. */
const char *call_parameter(const struct call *, const char *name);
bool call_switch(const struct call *, const char *name);

/* The "limit" parameter, from 1 to `most`. It leaves *limit alone if there is none. */
int call_limit(const struct call *, int64_t most, int64_t *limit, struct error *);

/* The same with a "cursor" that is a sequence number, for any request's parameters. */
int parameters_page(const json_t *, int64_t most, int64_t *limit, int64_t *before, struct error *);

/* Answers with a document, which it takes. */
void call_reply(struct call *, json_t *);

/* Puts loss in the headers of a response whose body has no place for it. */
void call_report_loss(struct call *, json_t *loss);

/* Keeps the response open, and has the call made again when its trace changes. Takes the state. */
void call_again(struct call *, json_t *state);

/* A snapshot of the path's trace, which is its only view. It must be closed even on failure. */
int call_open_trace(struct call *, unsigned needs, struct snapshot *, struct error *);

/* Closes the scan, and passes on the news if it met a damaged table. */
void call_close_scan(struct call *, struct scan *);
