/* Running `perf record` and streaming its output. */
#pragma once

#include "client/sources/perf_pipe.h"
#include "client/sources/workload.h"

/* All zeros is none. */
struct perf_recorder {
    struct workload perf;
    int output, control;
    int64_t ping_at_ms;
    struct perf_pipe *pipe;
};

/* `words` are perf record's own options and command. It returns once perf has begun to write. */
int perf_recorder_start(struct perf_recorder *, char **words, const sigset_t *signal_mask,
                        const struct remote *, struct uplink *, struct error *);

/* Like perf_pipe_step(). */
int perf_recorder_step(struct perf_recorder *, int other_fd, struct error *);

/* Asks perf to end. Its last records are still to be read. */
void perf_recorder_interrupt(struct perf_recorder *);

/* Returns perf's exit status, or -1. */
int perf_recorder_finish(struct perf_recorder *, struct error *);
