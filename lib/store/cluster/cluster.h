/*
 * A store that several servers share: the journal and the tables in a bucket, and the catalog in
 * PostgreSQL. There is no open segment. Each commit is an object of its own, which counts from the
 * moment that the catalog has its extents.
 */
#pragma once

#include "store/cluster/members.h"
#include "store/store.h"

/* Checks that the bucket and the catalog belong together, or makes them if both are new. */
int cluster_bind(struct store *, struct error *);

/* A number for a segment, or for a job's tag, that no other has. */
uint64_t cluster_new_number(struct store *);

/* What store_start_commit() and store_finish_commit() come to. */
void cluster_start_commit(struct store *);
int cluster_finish_commit(struct store *, struct error *);
void shipment_free(struct shipment *);

/* Within a transaction: an object that exists has become a segment. */
void catalog_add_segment(struct catalog *, uint64_t segment, uint64_t size_bytes, int64_t epoch_ns);

/* Within a transaction: the catalog has no more use for an object. */
void catalog_add_garbage(struct catalog *, const char *name);

/*
 * The rest is for a worker, whose claims carry the tag. Those that return 1 may have more to do.
 */

/*
 * Rewrites small segments, or ones with deleted frames, as one that has each trace's frames
 * together. The tag is its number.
 */
int cluster_repack(struct store *, uint64_t tag, struct error *);

/* Removes garbage that no job can be reading, and that has been garbage for that long. */
int cluster_collect_garbage(struct store *, uint64_t tag, int64_t grace_ns, struct error *);

/* Makes garbage of the objects that a failed commit or job left unrecorded. */
int cluster_find_orphans(struct store *, struct error *);
