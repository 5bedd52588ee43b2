/* Row groups in order, read ahead on spare cores. */
#pragma once

#include "query/scan.h"

/*
 * Runs on any thread, for a slice that has rows in scope. The slice is the first member of an item
 * that is otherwise zeroed.
 */
typedef void feed_fn(struct slice *, const void *context);

struct feed;

/* The candidates must outlast it. */
struct feed *feed_new(struct scan *, const struct candidates *, size_t item_size, feed_fn *,
                      const void *context);
/* The same in the order of the files, which is quicker for many small groups. */
struct feed *feed_new_unordered(struct scan *, const struct candidates *, size_t item_size,
                                feed_fn *, const void *context);
/* Accepts NULL. */
void feed_free(struct feed *);

/*
 * Returns 1 and the next candidate's slice, which may have no rows; 0 at the end; or -1. Columns
 * that are read from it later leave their errors in `err` too.
 */
int feed_next(struct feed *, struct slice **, struct error *err);

/* Closes a slice that a feed gave, and frees its item. Accepts NULL. */
void feed_release(struct slice *);
