/* The events of a snapshot's traces that are not in tables yet. */
#pragma once

#include "query/snapshot.h"

/*
 * Within the snapshot: opens the views' stored traces. Where the indexer is so far behind that the
 * tails are too much for one request, the longest are left out: with SNAPSHOT_TABLES, their views
 * become unusable.
 */
void tails_open(struct snapshot *, const struct snapshot_request *);

/* After it: decodes them, and adds them to the views as parts. */
void tails_decode(struct snapshot *, const struct snapshot_request *);
