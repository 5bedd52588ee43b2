/*
 * A data directory: the journal, which is the truth, and the catalog, which follows it.
 *
 * One process writes. Any number read, each from a snapshot of the catalog, which says how much of
 * the open segment belongs to that snapshot.
 */
#pragma once

#include "store/catalog.h"
#include "store/segment.h"

struct store {
    struct storage storage;
    struct catalog *catalog;
    struct segment_index open; /* the frames that the catalog has no extents for */

    /* For readers: whether the job could be run again later, and whether it has asked for that. */
    bool can_defer, is_deferred;

    /* For the writer only. */
    int lock_fd;
    struct journal_writer *journal;
    struct buffer pending;
    bool is_committing, wants_seal, will_seal;
};

/* The writer recovers from a crash first. The directory's name must outlast the store. */
struct store *store_open(const char *directory, bool writable, struct error *);
void store_close(struct store *);

/* For readers: starts a catalog transaction and catches up with it. End it with catalog_end(). */
int store_begin_snapshot(struct store *, struct error *);

/*
 * For a reader that would rather wait for tables that are being made again. If this fails, the job
 * should too: it is then repeated later, and holds no worker meanwhile.
 */
static inline int store_defer(struct store *store, struct error *err)
{
    store->is_deferred = store->can_defer;
    return store->can_defer ? fail(err, E_UNAVAILABLE, "a trace is being indexed again") : 0;
}

/* Adds a whole frame to the next commit. */
void store_append(struct store *, struct span frame);

/* Starts to make durable all that has been appended. No other commit may be in progress. */
void store_start_commit(struct store *);

/* Becomes readable when the commit is ready to be finished. */
int store_commit_fd(const struct store *);

/*
 * Shows the commit's frames to readers. On failure they are gone, and so is all that was appended
 * since.
 */
int store_finish_commit(struct store *, struct error *);

/* Durable on return. The trace's frames leave the disk with the next commit. */
int store_delete_trace(struct store *, uint64_t id, struct error *);
