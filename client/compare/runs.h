/* The traces on the two sides of a comparison, and what each of them answers. */
#pragma once

#include "client/remote/api.h"

enum side { SIDE_BASE, SIDE_NEW, SIDE_COUNT };

struct run {
    json_t *trace; /* its object */
    enum side side;
    char *flaw; /* why it is left out, or NULL */
};

/* One question, put to every run. */
struct inquiry {
    char *source;     /* a report, or "query" */
    json_t *question; /* without "traces" */
    json_t **answers; /* by run; NULL if it is left out, or lacks the report's events */
    char *lack;       /* what such runs lack, or NULL */
};

struct runs {
    struct api *api;
    double max_loss;
    ARRAY(struct run) list;
    ARRAY(struct inquiry *) inquiries;
};

/*
 * A trace that both operands select is new only. One that is not ready, or has lost more than that
 * fraction of its events, is left out. runs_close() is needed even on failure.
 */
int runs_open(struct runs *, struct api *, const char *base, const char *newer, double max_loss,
              struct error *);
void runs_close(struct runs *);

/*
 * Takes the question, and asks it unless that was done before. The inquiry is the runs'. A query
 * must select one function, and each run's answer is that function's value.
 */
const struct inquiry *runs_inquire(struct runs *, const char *source, json_t *question,
                                   struct error *);

/* How many runs of a side have an answer. */
size_t inquiry_count(const struct inquiry *, const struct runs *, enum side);

static inline bool inquiry_is_query(const struct inquiry *inquiry)
{
    return strcmp(inquiry->source, "query") == 0;
}
