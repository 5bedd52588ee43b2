/* Starting and stopping a worker. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* The first argument that makes tracewelld a worker, with its channel on standard input. */
#define WORKER_FLAG "--worker"

struct worker_process {
    pid_t pid;
    int fd; /* does not block */
};

int worker_process_start(struct worker_process *, const char *directory, size_t memory_bytes,
                         struct error *);

/* Lets an idle worker exit, and waits for that. */
void worker_process_retire(struct worker_process *);

/* Kills it if it is alive, and tells what ended it. */
void worker_process_kill(struct worker_process *, struct error *cause);
