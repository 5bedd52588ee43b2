/* Worker processes. All decoding and querying runs in them, so a crash or a limit costs one job. */
#pragma once

#include "server/jobs/channel.h"
#include "server/server.h"

struct job;

enum job_class {
    JOB_REQUEST,    /* waits for its turn at the cores */
    JOB_UPLOAD,     /* runs at its sender's pace */
    JOB_BACKGROUND, /* starts at once; its owner limits how many there are */
};

/* None is called from within a call that the owner made. */
struct job_handler {
    void (*on_message)(void *context, enum message_kind, struct span);
    void (*on_input_drained)(void *context);

    /* The job is gone by now. `err` is NULL if it succeeded, and the result if the worker died. */
    void (*on_end)(void *context, json_t *result, const struct error *err);
};

struct pool *pool_new(struct server *);
/* Every job must have ended or been cancelled. */
void pool_free(struct pool *);

/* Takes the request. Jobs take turns by its "token", so that no caller starves the others. */
struct job *job_start(struct pool *, enum job_class, json_t *request, const struct job_handler *,
                      void *context);

/* No callback follows. Not for the job's own callbacks to call. Accepts NULL. */
void job_cancel(struct job *);

/* Returns whether there is room for more. If not, on_input_drained follows. */
bool job_send_input(struct job *, struct span);

/* Stops and resumes its messages. One that stays held may be ended to make room for others. */
void job_hold(struct job *, bool);

/* Jobs are numbered as they start to run. These are the next number, and the lowest in use. */
uint64_t pool_next_number(const struct pool *);
uint64_t pool_oldest_number(const struct pool *);

struct pool_load {
    size_t running, waiting;
    size_t progressing; /* requests and uploads whose peer has not stalled */
};

struct pool_load pool_load(const struct pool *);
