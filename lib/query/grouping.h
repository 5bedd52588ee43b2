/* Numbers the distinct combinations of some columns' values, across slices. */
#pragma once

#include "query/slice.h"

enum { MAX_GROUP_KEYS = 16 };

/* Start with {key_count}. */
struct grouping {
    size_t key_count;
    struct text_pool texts;   /* of the values in keys */
    struct text_pool packed;  /* the keys, numbered */
    ARRAY(struct value) keys; /* key_count for each group */
    size_t group_count;
};

void grouping_clear(struct grouping *);

/*
 * The groups of a slice's selected rows: row slice->rows[i] is in groups[locals[i]]. Few distinct
 * locals mean that work can be done for each of them, not for each row.
 */
struct assignment {
    const uint16_t *locals;
    uint32_t *groups, *sizes; /* for each local; a local of size 0 has no group */
    size_t local_count;
};

/* The first half, which may run on any thread: it leaves a row of each local in `groups`. */
struct assignment assignment_of(struct slice *, const struct series *keys, size_t key_count);
void grouping_assign(struct grouping *, struct assignment *, const struct series *keys);

/* The number of the group with these values, which is added if it is new. */
uint32_t grouping_find(struct grouping *, const struct value *keys);
