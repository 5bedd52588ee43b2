/* Streaming what `perf record -o -` writes, as it writes it. */
#pragma once

#include "client/uplink/uplink.h"

enum { PERF_PIPE_HEADER_SIZE = 16 };

struct perf_pipe;

/* `header` is what has been read from `fd` so far. */
struct perf_pipe *perf_pipe_new(const struct remote *, struct uplink *, int fd, struct span header,
                                const char *kallsyms_path);

/*
 * Passes on what comes within a moment, or until `other_fd` is readable. Returns 1, 0 at the end,
 * or -1.
 */
int perf_pipe_step(struct perf_pipe *, int other_fd, struct error *);

/* Waits until the symbols are durable, and frees it. */
int perf_pipe_finish(struct perf_pipe *, struct error *);
