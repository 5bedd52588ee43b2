/* Calling the HTTP API. */
#pragma once

#include "client/remote.h"

struct api {
    struct remote remote;
    CURL *curl;
    const struct arguments *arguments;
};

void api_close(struct api *);

/* Finds the server, runs the function and closes the API. */
int api_run(const struct arguments *, int (*)(struct api *, struct error *), struct error *);

typedef int api_receive_fn(void *context, struct span, struct error *);

struct api_request {
    const char *method;
    struct buffer target; /* the path and query; the call frees it */
    const json_t *body;   /* or NULL */
};

struct api_request api_request(const char *method, const char *path_format, ...) PRINTF_LIKE(2);

/* Adds a parameter, unless its value is NULL. */
void api_add(struct api_request *, const char *name, const char *value);

/* Passes the body on as it arrives. Loss that the headers report is shown on standard error. */
int api_stream(struct api *, struct api_request, api_receive_fn *, void *context, struct error *);

/* A receiver that writes to a FILE. */
api_receive_fn api_write_to_file;

/* A receiver that appends to a struct buffer. */
api_receive_fn api_gather;

/* The caller owns the answer, which is {} for a response with no body. */
json_t *api_call(struct api *, struct api_request, struct error *);

/* What a TRACE operand stands for, as a selector. The caller frees it. */
char *api_selector(const char *operand);

/*
 * The objects of the traces that an operand selects, newest first, up to `limit`. The caller owns
 * them.
 */
json_t *api_list_traces(struct api *, const char *operand, size_t limit, struct error *);

/* The id of the one trace that an operand selects, or 0. */
uint64_t api_find_trace(struct api *, const char *operand, struct error *);

/* The trace's object once it is ready or has failed. It waits through a restart of the server. */
json_t *api_await_trace(struct api *, uint64_t id, struct error *);
