/*
 * Moves an instance's sub-buffers to an uplink, with the task names and watermarks that go with
 * them.
 */
#pragma once

#include "client/sources/ftrace_setup.h"
#include "client/uplink.h"

struct ftrace_recorder;

/* Sends the header, and turns tracing on. */
struct ftrace_recorder *ftrace_recorder_start(const struct instance *, const struct event_list *,
                                              struct uplink *, struct error *);
void ftrace_recorder_free(struct ftrace_recorder *);

/* Waits briefly for something to do, or for `wake_fd` to be readable, and does it. */
int ftrace_recorder_step(struct ftrace_recorder *, int wake_fd, struct error *);

/* Turns tracing off, and queues all that is left. */
int ftrace_recorder_stop(struct ftrace_recorder *, struct error *);
