/*
 * The spool: frames on disk until the server has them. Each trace has a log there, of frames and
 * checkpoints. What follows a log's last checkpoint was never sent, and recovery drops it.
 *
 * Nothing is synced. A killed process loses nothing, and recovery finds what a power cut took.
 */
#pragma once

#include "base/json.h"

/* Threads may share a spool, but not a log. */
struct spool;
struct spool_log;

/* Creates the directory if need be. One process has it at a time. */
struct spool *spool_open(const char *directory, uint64_t max_bytes, struct error *);
void spool_close(struct spool *);

uint64_t spool_size(const struct spool *);

/* Appending still works. It is for the writers to pause. */
bool spool_is_full(const struct spool *);

/* The names of its logs. The caller owns them. */
json_t *spool_list(const struct spool *);

struct spool_log *spool_log_create(struct spool *, const char *name, const json_t *description,
                                   struct error *);

/* Takes up a log that is there. Fails with E_NOT_FOUND if it is not, is in use, or has nothing. */
struct spool_log *spool_log_recover(struct spool *, const char *name, struct error *);

/* Leaves it for later, or deletes it. Both accept NULL. */
void spool_log_close(struct spool_log *);
void spool_log_delete(struct spool_log *);

/* These last as long as the log. The checkpoint is the one that recovery found, or NULL. */
json_t *spool_log_description(const struct spool_log *);
json_t *spool_log_checkpoint(const struct spool_log *);

/* Adds whole frames and a checkpoint: all of them, or nothing. */
int spool_log_append(struct spool_log *, struct span frames, const json_t *checkpoint,
                     struct error *);

uint64_t spool_log_unread(const struct spool_log *);

/* Appends the next frames, a megabyte or so, addressed to `trace`. */
int spool_log_read(struct spool_log *, uint64_t trace, struct buffer *, struct error *);

/* Frees the room of so many more of the frames that have been read. */
void spool_log_release(struct spool_log *, uint64_t frame_count);
