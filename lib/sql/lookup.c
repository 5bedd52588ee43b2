#include "sql/lookup.h"

struct group {
    size_t first, count; /* of the entries */
    bool is_sorted;
};

struct lookup {
    struct grouping grouping;
    ARRAY(struct block *) blocks;
    ARRAY(struct assignment) assignments; /* of each block */
    ARRAY(struct group) groups;
    struct entry *entries;
    uint32_t *ranked; /* the groups in SQLite's order of their keys, once asked for */
};

static int add_block(struct lookup *lookup, const struct access *access, struct block *block)
{
    struct series keys[MAX_GROUP_KEYS];

    *array_push(&lookup->blocks) = block;
    for (size_t i = 0; i < access->key_count; i++)
        keys[i] = *block_column(block, access->keys[i]);
    struct assignment assignment = assignment_of(block->slice, keys, access->key_count);

    grouping_assign(&lookup->grouping, &assignment, keys);
    *array_push(&lookup->assignments) = assignment;
    while (lookup->groups.count < lookup->grouping.group_count)
        (void)array_push(&lookup->groups);
    for (size_t local = 0; local < assignment.local_count; local++)
        if (assignment.sizes[local])
            lookup->groups.items[assignment.groups[local]].count += assignment.sizes[local];
    return block->slice->failed ? -1 : 0;
}

/* A counting sort. */
static void place_entries(struct lookup *lookup)
{
    size_t total = 0;

    array_each (group, &lookup->groups) {
        group->first = total;
        total += group->count;
        group->count = 0;
    }
    lookup->entries = reallocate(nullptr, total, sizeof *lookup->entries);
    for (size_t block = 0; block < lookup->blocks.count; block++) {
        const struct slice *slice = lookup->blocks.items[block]->slice;
        const struct assignment *assignment = &lookup->assignments.items[block];

        for (size_t i = 0; i < slice->row_count; i++) {
            struct group *group = &lookup->groups.items[assignment->groups[assignment->locals[i]]];

            lookup->entries[group->first + group->count++] =
                (struct entry){0, block, slice->rows[i]};
        }
    }
}

struct lookup *lookup_new(const struct access *access, const struct candidates *candidates)
{
    struct lookup *lookup = allocate(1, sizeof *lookup);
    struct feed *feed = block_feed_new(access, candidates);
    struct block *block;
    int found;

    lookup->grouping.key_count = access->key_count;
    do
        found = block_feed_next(feed, access->table->session, &block);
    while (found > 0 && !add_block(lookup, access, block));
    feed_free(feed);
    if (found) {
        lookup_free(lookup);
        return nullptr;
    }
    place_entries(lookup);
    return lookup;
}

void lookup_free(struct lookup *lookup)
{
    if (!lookup)
        return;
    array_each (block, &lookup->blocks)
        block_close(*block);
    free(lookup->blocks.items);
    free(lookup->assignments.items);
    free(lookup->groups.items);
    free(lookup->entries);
    free(lookup->ranked);
    grouping_clear(&lookup->grouping);
    free(lookup);
}

struct block *lookup_block(const struct lookup *lookup, const struct entry *entry)
{
    return lookup->blocks.items[entry->block];
}

static int64_t order_cell(const struct lookup *lookup, const struct entry *entry, size_t column)
{
    struct series series = slice_column(lookup_block(lookup, entry)->slice, column);

    return (int64_t)series_at(&series, entry->row).bits;
}

/* Equal times keep their recorded order. */
static int compare_entries(const void *a, const void *b, void *lookup)
{
    int order = COMPARE(((const struct entry *)a)->ts, ((const struct entry *)b)->ts);

    for (size_t column = COLUMN_STREAM; !order && column < ORDER_COLUMN_COUNT; column++)
        order = COMPARE(order_cell(lookup, a, column), order_cell(lookup, b, column));
    return order;
}

static int entries_of(struct lookup *lookup, struct group *group, bool by_ts, struct entries *found)
{
    struct entry *first = lookup->entries + group->first, *end = first + group->count;
    bool failed = false;

    *found = (struct entries){first, end};
    if (!by_ts || group->is_sorted)
        return 0;
    for (struct entry *entry = first; entry < end; entry++)
        entry->ts =
            (int64_t)series_at(block_column(lookup_block(lookup, entry), SQL_COLUMN_TS), entry->row)
                .bits;
    qsort_r(first, group->count, sizeof *first, compare_entries, lookup);
    group->is_sorted = true;
    for (struct entry *entry = first; entry < end; entry++)
        failed |= lookup_block(lookup, entry)->slice->failed;
    return failed ? -1 : 0;
}

static const struct entry *first_from(struct entries entries, int64_t ts)
{
    while (entries.first < entries.end) {
        const struct entry *middle = entries.first + (entries.end - entries.first) / 2;

        if (middle->ts < ts)
            entries.first = middle + 1;
        else
            entries.end = middle;
    }
    return entries.first;
}

int lookup_find(struct lookup *lookup, const struct value *keys, struct ts_range range,
                struct entries *found)
{
    uint32_t group = grouping_find(&lookup->grouping, keys);

    *found = (struct entries){};
    if (group >= lookup->groups.count)
        return 0;
    if (entries_of(lookup, &lookup->groups.items[group], true, found))
        return -1;
    found->first = first_from(*found, range.from);
    if (range.to < INT64_MAX)
        found->end = first_from(*found, range.to);
    return 0;
}

/* To SQLite, nulls come first and all integers are signed. */
static int compare_groups(const void *a, const void *b, void *context)
{
    const struct grouping *grouping = context;
    const struct value *left = grouping->keys.items + *(const uint32_t *)a * grouping->key_count;
    const struct value *right = grouping->keys.items + *(const uint32_t *)b * grouping->key_count;
    int order = 0;

    for (size_t i = 0; i < grouping->key_count && !order; i++) {
        if (!left[i].kind || !right[i].kind)
            order = COMPARE(left[i].kind, right[i].kind);
        else if (left[i].kind == VALUE_TEXT)
            order = value_compare(left[i], right[i]);
        else
            order = COMPARE((int64_t)left[i].bits, (int64_t)right[i].bits);
    }
    return order;
}

int lookup_group(struct lookup *lookup, size_t rank, bool by_ts, struct entries *found)
{
    size_t count = lookup->groups.count;

    if (rank >= count)
        return 0;
    if (!lookup->ranked) {
        lookup->ranked = allocate(count, sizeof *lookup->ranked);
        for (size_t i = 0; i < count; i++)
            lookup->ranked[i] = i;
        qsort_r(lookup->ranked, count, sizeof *lookup->ranked, compare_groups, &lookup->grouping);
    }
    return entries_of(lookup, &lookup->groups.items[lookup->ranked[rank]], by_ts, found) ? -1 : 1;
}
