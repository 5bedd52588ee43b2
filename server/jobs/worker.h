/*
 * A worker process: it runs one job at a time, and writes only table files, but for a cluster's
 * upkeep. Of the store it sees the "project" that the job names, and nothing else.
 */
#pragma once

#include "server/jobs/channel.h"
#include "store/store.h"

struct worker {
    struct store *store;
    struct buffer message; /* the one that was received last */
};

/* Adds its findings to `result`, even if it fails. */
typedef int job_fn(struct worker *, json_t *request, json_t *result, struct error *);

job_fn run_index_job, run_merge_job, run_pack_job, run_upkeep_job;

int worker_main(const char *directory, size_t memory_bytes);

/* These block. If the front process is gone, so is the worker. */
struct span worker_receive(struct worker *, enum message_kind);
void worker_send(enum message_kind, struct span);
void worker_send_json(enum message_kind, const json_t *);

/* Gives the job the usual processor time from now on, and more for reading that many bytes. */
void worker_allow_time(uint64_t input_bytes);
