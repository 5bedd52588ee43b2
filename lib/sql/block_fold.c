/* Folding a block's rows, as folding.h describes. */
#include "sql/block.h"

#include "sql/folding.h"

/* Folding copies the values, which pays only if it leaves far fewer rows. */
enum { LEAST_GAIN = 4 };

struct folded_rows {
    uint16_t *rows, *weights;
    size_t count;
};

/* Returns false if one of them has mostly distinct values. */
static bool read_keys(struct block *block, const struct folding *folding, struct series *keys)
{
    struct series *key = keys;

    for (int i = SQL_COLUMN_TS; i <= SQL_COLUMN_TIME; i++) {
        int64_t width = folding->clocks[i].bucket_width;

        *key++ = width
                     ? slice_bucket(block->slice, &block->table->columns.items[i].reference, width)
                     : series_all_null();
    }
    array_each (column, &folding->keys)
        if ((*key++ = *block_column(block, *column)).vector.codes == codes_counting_up())
            return false;
    return true;
}

/* Rows are in time order, so of those that are alike the first and the last have the extremes. */
static void add_last_rows(struct folded_rows *folded, const struct slice *slice,
                          struct assignment *alike)
{
    size_t left = 0;

    for (size_t local = 0; local < alike->local_count; local++)
        left += alike->sizes[local] > 1;
    for (size_t i = slice->row_count; left;) {
        uint16_t local = alike->locals[--i];

        if (alike->sizes[local] <= 1)
            continue;
        folded->rows[folded->count] = slice->rows[i];
        folded->weights[folded->count++] = alike->sizes[local] - 1;
        alike->sizes[local] = 1;
        left--;
    }
}

static void add_first_rows(struct folded_rows *folded, const struct slice *slice,
                           struct assignment *alike, size_t left)
{
    for (size_t i = 0; left; i++) {
        uint16_t local = alike->locals[i];

        if (!alike->sizes[local])
            continue;
        folded->rows[folded->count] = slice->rows[i];
        folded->weights[folded->count++] = alike->sizes[local];
        alike->sizes[local] = 0;
        left--;
    }
}

/* A bucket's start may stand for its times, which then need not be read. */
static void copy_columns(struct block *block, const struct folding *folding,
                         const struct series *keys, const struct folded_rows *folded,
                         struct vector_memory *kept)
{
    for (int i = SQL_COLUMN_TS; i <= SQL_COLUMN_TIME; i++)
        block->columns[i] =
            series_copy_rows(folding->clocks[i].has_extremes ? *block_column(block, i) : keys[i],
                             folded->rows, folded->count, kept);
    array_each (column, &folding->keys)
        block->columns[*column] =
            series_copy_rows(block->columns[*column], folded->rows, folded->count, kept);
}

static void keep_only(struct block *block, const struct folding *folding, const struct series *keys,
                      struct assignment *alike, size_t kinds)
{
    struct slice *slice = block->slice;
    struct vector_memory kept = {};
    struct folded_rows folded = {slice_allocate(slice, 2 * kinds, sizeof *folded.rows),
                                 vector_memory_allocate(&kept, 2 * kinds, sizeof *folded.weights)};

    if (folding->clocks[SQL_COLUMN_TS].has_extremes ||
        folding->clocks[SQL_COLUMN_TIME].has_extremes)
        add_last_rows(&folded, slice, alike);
    add_first_rows(&folded, slice, alike, kinds);
    copy_columns(block, folding, keys, &folded, &kept);
    block->weights = folded.weights;
    slice_shrink(slice, kept, folded.count);
}

void block_fold(struct block *block, const struct folding *folding)
{
    struct slice *slice = block->slice;
    size_t key_count = COUNT_OF(folding->clocks) + folding->keys.count, kinds = 0;
    struct series *keys = slice_allocate(slice, key_count, sizeof *keys);

    if (!read_keys(block, folding, keys))
        return;
    struct assignment alike = assignment_of(slice, keys, key_count);

    for (size_t local = 0; local < alike.local_count; local++)
        kinds += alike.sizes[local] > 0;
    if (kinds <= slice->row_count / LEAST_GAIN)
        keep_only(block, folding, keys, &alike, kinds);
}
