/* The command that `record` runs. It starts early and is held, so that filters can have its pid. */
#pragma once

#include <signal.h>

#include "base/error.h"

/* All zeros is none, for which every function here does nothing. */
struct workload {
    pid_t pid;
    const char *name;
    int channel;
    bool has_ended;
    int status;
};

/* `argv` may be empty. */
int workload_prepare(struct workload *, char **argv, const sigset_t *signal_mask, int stdout_fd,
                     struct error *);

/* Lets it run. Fails if the program cannot be started. */
int workload_release(struct workload *, struct error *);

bool workload_has_ended(struct workload *);
void workload_wait(struct workload *);

/* Its exit status, as a shell gives it. One that still runs is asked to end, and counts as 0. */
int workload_finish(struct workload *);
