/* The events of a snapshot's traces that are not in tables yet. */
#pragma once

#include "query/snapshot.h"

/*
 * Decodes them, and adds them to the views as parts. Where the indexer is so far behind that they
 * are too many for one request, the longest tails are left out: with SNAPSHOT_TABLES, their
 * views become unusable.
 */
void tails_decode(struct snapshot *, const struct snapshot_request *);
