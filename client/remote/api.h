/* Calling the HTTP API. */
#pragma once

#include "client/remote/backoff.h"
#include "client/remote/remote.h"

struct api {
    struct remote remote;
    CURL *curl;
    const struct arguments *arguments;
    bool has_receiver_failed; /* in the last request */
};

void api_close(struct api *);

/* Finds the server, runs the function and closes the API. */
int api_run(const struct arguments *, int (*)(struct api *, struct error *), struct error *);

typedef int api_receive_fn(void *context, struct span, struct error *);

/* When a request is made again after a failure that may pass. */
enum api_repeat {
    REPEAT_IF_UNSENT, /* doing it twice would do harm */
    REPEAT_FREELY,
    REPEAT_AS_WAIT, /* the server holds it open, so a balancer may cut it any number of times */
    REPEAT_NEVER,
};

struct api_request {
    const char *method;
    struct buffer target; /* the path and query; the call frees it */
    const json_t *body;   /* or NULL */
    enum api_repeat repeat;
};

/* All but a POST are repeated freely. */
PRINTF_LIKE(2) struct api_request api_request(const char *method, const char *path_format, ...);

/* A POST that only asks a question, and so is repeated freely. */
struct api_request api_question(const char *path, const json_t *question);

/* Adds a parameter, unless its value is NULL. */
void api_add(struct api_request *, const char *name, const char *value);

/*
 * Passes the body on as it arrives, and so repeats the request only until that begins. Loss that
 * the headers report is shown on standard error.
 */
int api_stream(struct api *, struct api_request, api_receive_fn *, void *context, struct error *);

/* A receiver that writes to a FILE. */
api_receive_fn api_write_to_file;

/* Fills an empty buffer with the whole body. */
int api_fetch(struct api *, struct api_request, struct buffer *, struct error *);

/* The caller owns the answer, which is {} for a response with no body. */
json_t *api_call(struct api *, struct api_request, struct error *);

/* For a caller that repeats in its own way: one try, which leaves the request as it is. */
int api_try(struct api *, const struct api_request *, api_receive_fn *, void *context,
            struct error *);

struct api_patience {
    bool is_wait;
    struct backoff backoff;
};

/* After a try has failed: sleeps and returns true if another is worth making. */
bool api_pause(struct api *, struct api_patience *, const struct error *);
