/*
 * A table's rows in memory, by an access's keys and then by ts. SQLite joins virtual tables in
 * nested loops, so this is what keeps a join from reading the inner table once for each outer row.
 */
#pragma once

#include "sql/access.h"
#include "sql/block.h"

struct entry {
    int64_t ts; /* once its group is sorted */
    uint32_t block;
    uint16_t row;
};

struct entries {
    const struct entry *first, *end;
};

/* On failure it is NULL, and the cause is in the session. */
struct lookup *lookup_new(const struct access *, const struct candidates *);
void lookup_free(struct lookup *);

struct block *lookup_block(const struct lookup *, const struct entry *);

/* These fail if a column cannot be read. The rows with the keys, in the order of their ts: */
int lookup_find(struct lookup *, const struct value *keys, struct ts_range, struct entries *);

/* The rows of the group that has `rank` others before it. Returns 1, or 0 after the last. */
int lookup_group(struct lookup *, size_t rank, bool by_ts, struct entries *);
