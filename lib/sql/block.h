/* A row group as a table reads it. */
#pragma once

#include "query/feed.h"
#include "sql/access.h"

/* It lasts as long as its slice. */
struct block {
    const struct event_table *table;
    struct slice *slice;
    const uint16_t *weights; /* by row, if it is folded */
    struct series *columns;  /* the table's; one that has not been read has no codes */
};

/* Counts the slice as scanned. */
struct block *block_over(const struct event_table *, struct slice *);

/* Reads blocks on spare cores. They are folded if the statement is, and their order is of no
 * account. */
struct feed *block_feed_new(const struct access *, const struct candidates *);

/* Returns 1 and a block that has rows and a slice of its own; 0 at the end; or -1, with the cause
 * in the session. */
int block_feed_next(struct feed *, struct session *, struct block **);
/* Accepts NULL. */
void block_close(struct block *);

/* Afterwards it may have no columns but those that the statement names. Runs on any thread. */
void block_fold(struct block *, const struct folding *);

static inline const struct series *block_column(struct block *block, int column)
{
    if (!block->columns[column].vector.codes)
        block->columns[column] =
            slice_series(block->slice, &block->table->columns.items[column].reference);
    return &block->columns[column];
}

/* Gives SQLite a cell. Afterwards, block->slice->failed tells if it could not be read. */
void block_result(struct block *, size_t row, int index, sqlite3_context *);
