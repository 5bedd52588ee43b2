/*
 * Moves an instance's sub-buffers to an uplink, with the task names and watermarks that go with
 * them. While the uplink is full the rings are left alone, and overwrite their oldest events.
 */
#pragma once

#include "client/sources/ftrace_setup.h"
#include "client/uplink/uplink.h"

struct ftrace_recorder;

/* These must outlast the recorder. */
struct ftrace_source {
    const struct instance *instance;
    const struct event_list *events;
    int tick_ms;     /* how often a quiet ring is read; 0 for the usual */
    int names_ms;    /* how long the renaming of an old task may go unnoticed, beyond a tick */
    int64_t from_ts; /* for rings that are running already: the first time that is wanted; or 0 */
};

/* Sends the header, or goes on from the uplink's state if it has one. It turns tracing on. */
struct ftrace_recorder *ftrace_recorder_start(struct ftrace_source, struct uplink *,
                                              struct error *);
void ftrace_recorder_free(struct ftrace_recorder *);

/* Waits briefly for something to do, or for `wake_fd` to be readable, and does it. */
int ftrace_recorder_step(struct ftrace_recorder *, int wake_fd, struct error *);

/*
 * Queues all that has happened by now, waiting for room in the spool until `quit_fd` is readable.
 * What is left then is noted as lost. The second turns tracing off first.
 */
int ftrace_recorder_catch_up(struct ftrace_recorder *, int quit_fd, struct error *);
int ftrace_recorder_stop(struct ftrace_recorder *, int quit_fd, struct error *);

/* Goes on in a new trace. Every event and every loss is in one of the two. */
int ftrace_recorder_switch(struct ftrace_recorder *, struct uplink *, struct error *);

/* How many it has read. */
uint64_t ftrace_recorder_events(const struct ftrace_recorder *);
