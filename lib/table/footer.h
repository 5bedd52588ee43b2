/* A Parquet file's footer: its schema and where each row group's chunks are. */
#pragma once

#include "table/chunk.h"

#define PARQUET_MAGIC "PAR1"

/* Files have this column after the schema's own. It is constant within a row group. */
extern const struct column trace_column;

enum { TRACE_COLUMN_DIGITS = 16 };

/* Events of one trace, in order. */
struct row_group {
    uint64_t trace;
    size_t rows;
    struct chunk *chunks; /* one for each column of the schema, then the trace column's */
};

struct footer {
    bool compressed;
    ARRAY(struct row_group) groups;
};

void footer_clear(struct footer *);

/* Appends all that follows the last row group. */
void footer_encode(const struct footer *, const struct schema *, struct buffer *out);

/*
 * Reads what footer_encode() wrote. Of each chunk it keeps the place and the range. The row groups
 * come by trace, and then as in the file.
 */
int footer_decode(struct span, const struct schema *, struct footer *, struct error *);

struct row_groups {
    const struct row_group *items;
    size_t count;
};

/* Those of one trace, in a footer that was decoded. */
struct row_groups footer_groups_of(const struct footer *, uint64_t trace);

/* The memory that it holds. */
size_t footer_size_bytes(const struct footer *, const struct schema *);

static inline int64_t row_group_first_ts(const struct row_group *group)
{
    return (int64_t)group->chunks[COLUMN_TS].least;
}

static inline int64_t row_group_last_ts(const struct row_group *group)
{
    return (int64_t)group->chunks[COLUMN_TS].greatest;
}
