/* Decides when traces are decoded into tables, and publishes the results. */
#pragma once

#include "server/server.h"

struct indexer *indexer_new(struct server *);
void indexer_free(struct indexer *);

/*
 * A trace has more to decode. Unless that is urgent, it waits until there is enough, or long
 * enough.
 */
void indexer_note(struct indexer *, uint64_t trace, uint64_t new_bytes, bool is_urgent);

/* Takes up every trace that the catalog says is not wholly indexed. */
void indexer_catch_up(struct indexer *);

/* Takes up those whose tables have been dropped, to be made again. */
void indexer_redo(struct indexer *);

/* How many traces are being indexed, or are due. */
size_t indexer_backlog(const struct indexer *);
