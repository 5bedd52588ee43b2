/* A row group as a table reads it. */
#pragma once

#include "sql/event_table.h"

/* It lasts as long as its slice. */
struct block {
    const struct event_table *table;
    struct slice *slice;
    struct series columns[]; /* the table's; one that has not been read has no codes */
};

/* Counts the slice as scanned. */
struct block *block_over(const struct event_table *, struct slice *);

/* With a slice of its own. On failure it is NULL, and the cause is in the session. */
struct block *block_open(const struct event_table *, const struct candidate *);
/* Accepts NULL. */
void block_close(struct block *);

static inline const struct series *block_column(struct block *block, int column)
{
    if (!block->columns[column].vector.codes)
        block->columns[column] =
            slice_series(block->slice, &block->table->columns.items[column].reference);
    return &block->columns[column];
}

/* Gives SQLite a cell. Afterwards, block->slice->failed tells if it could not be read. */
void block_result(struct block *, size_t row, int index, sqlite3_context *);
