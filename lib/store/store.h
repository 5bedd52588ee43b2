/*
 * A data directory: the journal, which is the truth, and the catalog, which follows it.
 *
 * One process writes. Any number read, each from a snapshot of the catalog, which says how much of
 * the open segment belongs to that snapshot. Or else the store is a cluster's, which every server
 * writes: see cluster/cluster.h.
 */
#pragma once

#include "store/catalog.h"
#include "store/segment.h"

struct store_address {
    const char *directory;
    const char *bucket_url, *catalog_url; /* both or neither */
};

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
    bool is_committing, wants_seal, will_seal, wants_scrub, wants_purge, has_reserve;

    /* For the writer in a cluster. */
    int64_t server;
    uint64_t last_serial;
    bool has_failed; /* the last commit has, and may have left an orphan */
    struct shipment *shipment;
    ARRAY(uint64_t) refused_traces; /* whose frames the last commit left out */
};

static inline bool store_is_shared(const struct store *store)
{
    return store->storage.bucket;
}

enum store_purpose {
    STORE_TO_READ,
    STORE_TO_MEND, /* one that exists; a single server must be stopped */
    STORE_TO_FILL, /* a cluster's, whose directory is only a cache */
    STORE_TO_SERVE,
};

/* A writer recovers from a crash first. The directory's name must outlast the store. */
struct store *store_open(struct store_address, enum store_purpose, struct error *);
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

/* Durable on return. The frames leave the disk with the next commit. */
int store_delete_traces(struct store *, const uint64_t *ids, size_t count, struct error *);

/* Erases frames that were deleted or have expired, for a moment. wants_scrub tells if any are left.
 */
void store_scrub(struct store *);

/* Call it now and then: it does what had to be put off. */
void store_tidy(struct store *);

/*
 * Locks with flock(), and returns a descriptor to close, or -1. Nothing is scrubbed while another
 * process holds the lock.
 */
int store_lock_journal(const struct store *, int operation);

/* The total has every file, but not the rows that are on their way out of tables. */
int store_measure(struct store *, struct usages *, int64_t *total_bytes, struct error *);

/* What a trace has in the open segment. */
int64_t store_unsealed_bytes(const struct store *, uint64_t trace);
