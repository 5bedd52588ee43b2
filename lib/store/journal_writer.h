/* The thread that writes batches of frames to the journal and syncs them, one batch at a time. */
#pragma once

#include "store/storage.h"

struct journal_writer;

struct journal_writer *journal_writer_new(const struct storage *, struct error *);
/* Waits for the batch in progress, if there is one. */
void journal_writer_free(struct journal_writer *);

/*
 * Starts to write `batch` at an offset of a segment, in place of anything from there on. In a
 * bucket it is the whole segment. The batch is exchanged for an empty buffer.
 */
void journal_writer_start(struct journal_writer *, uint64_t segment, uint64_t offset,
                          struct buffer *batch);

/* Becomes readable when the batch is done. */
int journal_writer_fd(const struct journal_writer *);

/* Waits for the batch. On success it is durable, and `end` is where the segment now ends. */
int journal_writer_finish(struct journal_writer *, uint64_t *end, struct error *);
