/* Runs one function over a sequence of items on spare cores, and hands them back in order. */
#pragma once

enum { PIPELINE_MAX_THREADS = 8 };

struct pipeline;

/* No two calls that overlap get the same `thread`, which is less than PIPELINE_MAX_THREADS. */
typedef void pipeline_fn(void *item, unsigned thread, void *context);

/* The cores that this process may use, up to PIPELINE_MAX_THREADS. */
unsigned pipeline_core_count();

/* Threads start once there is a second item, so a small job runs on the caller's thread alone. */
struct pipeline *pipeline_new(pipeline_fn *, void *context);

/* Every item must have been taken. Accepts NULL. */
void pipeline_free(struct pipeline *);

/* Starts one now, if there is a core for it: for a caller that submits one item at a time. */
void pipeline_add_thread(struct pipeline *);

bool pipeline_is_empty(const struct pipeline *);
bool pipeline_is_full(const struct pipeline *);

/* The pipeline must not be full. */
void pipeline_submit(struct pipeline *, void *item);

/*
 * The oldest item, once it is done, or NULL. With `wait`, NULL means that none is left: the
 * caller's thread works on the queue until the oldest is done.
 */
void *pipeline_take(struct pipeline *, bool wait);
