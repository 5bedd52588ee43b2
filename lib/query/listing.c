#include "query/listing.h"

#include <inttypes.h>

enum { FEW_ROWS_DIVISOR = 16 };

char *cursor_format(uint64_t trace, struct position position)
{
    return string_format("%" PRIx64 "-%" PRIx64 "-%" PRIx64 "-%" PRIx64, trace, position.key[0],
                         position.key[1], position.key[2]);
}

int cursor_parse(const char *cursor, uint64_t trace, struct position *position, struct error *err)
{
    struct reader r = reader_over(span_of_string(cursor), ORDER_UNKNOWN);

    read_digits(&r, 16);
    for (size_t i = 0; i < ORDER_COLUMN_COUNT; i++)
        position->key[i] = (int64_t)read_digits(&r, 16);
    char *again = cursor_format(trace, *position);
    bool is_valid = strcmp(again, cursor) == 0;

    free(again);
    return is_valid ? 0 : fail(err, E_INVALID, "the cursor is not one that this trace gave");
}

int position_compare(const void *a, const void *b)
{
    const struct position *left = a, *right = b;

    for (size_t i = 0; i < ORDER_COLUMN_COUNT; i++)
        if (left->key[i] != right->key[i])
            return left->key[i] < right->key[i] ? -1 : 1;
    return 0;
}

static bool position_before(const struct position *a, const struct position *b)
{
    return position_compare(a, b) < 0;
}

static bool run_before(const void *a, const void *b)
{
    return position_before(&((const struct run *)a)->position, &((const struct run *)b)->position);
}

static int earliest_first(const void *a, const void *b)
{
    return COMPARE(row_group_first_ts(((const struct candidate *)a)->group),
                   row_group_first_ts(((const struct candidate *)b)->group));
}

/* Moves to the run's next selected row, if it has one. */
static bool step(struct run *run)
{
    if (run->selected == run->slice.row_count)
        return false;
    run->row = run->slice.rows[run->selected++];
    for (size_t i = 0; i < ORDER_COLUMN_COUNT; i++)
        run->position.key[i] = (int64_t)series_at(&run->columns[i], run->row).bits;
    return true;
}

/*
 * A narrow window has a few rows of each of many groups. Only those rows are kept, so that the next
 * column is decoded into the same memory, which costs far less than fresh pages do.
 */
static void read_few_rows(struct run *run, size_t column_count)
{
    struct slice *slice = &run->slice;
    struct vector_memory kept = {};

    run->columns = vector_memory_allocate(&kept, column_count, sizeof *run->columns);
    for (size_t i = 0; i < column_count; i++) {
        struct slice one;

        slice_open(&one, slice->reader, slice->view, slice->source, slice->group, slice->err);
        run->columns[i] = series_copy_rows(slice_column(slice->vectors[i].codes ? slice : &one, i),
                                           slice->rows, slice->row_count, &kept);
        slice->failed |= one.failed;
        slice_close(&one);
    }
    slice_shrink(slice, kept, slice->row_count);
}

static void read_run(struct slice *slice, const void *context)
{
    const struct listing *listing = context;
    struct run *run = (struct run *)slice;
    size_t count = listing->is_lazy ? ORDER_COLUMN_COUNT : slice->source->schema->columns.count;

    if (!listing->is_lazy && slice->row_count < slice->group->rows / FEW_ROWS_DIVISOR) {
        read_few_rows(run, count);
        return;
    }
    run->columns = slice_allocate(slice, count, sizeof *run->columns);
    for (size_t i = 0; i < count; i++)
        run->columns[i] = slice_column(slice, i);
}

static void start(struct listing *listing, struct scan *scan)
{
    struct candidates *candidates = listing->candidates;
    size_t kept = 0;

    array_each (candidate, candidates) {
        candidate->from = MAX(candidate->from, listing->after.key[COLUMN_TS]);
        if (candidate_is_in_time(candidate))
            candidates->items[kept++] = *candidate;
    }
    candidates->count = kept;
    array_sort(candidates, earliest_first);
    listing->feed = feed_new(scan, candidates, sizeof(struct run), read_run, listing);
}

void listing_open(struct listing *listing, struct scan *scan, struct position after)
{
    *listing = (struct listing){nullptr, &scan->candidates, after};
    start(listing, scan);
}

void listing_open_lazy(struct listing *listing, struct scan *scan, struct candidates *candidates)
{
    *listing = (struct listing){nullptr, candidates, POSITION_START, .is_lazy = true};
    start(listing, scan);
}

void listing_close(struct listing *listing)
{
    feed_free(listing->feed);
    array_each (run, &listing->runs)
        feed_release(*run);
    free(listing->runs.items);
}

static int open_run(struct listing *listing, struct error *err)
{
    struct slice *slice;
    bool has_event;

    if (feed_next(listing->feed, &slice, err) < 0)
        return -1;
    struct run *run = (struct run *)slice;

    while ((has_event = step(run)) && !position_before(&listing->after, &run->position))
        continue;
    if (has_event)
        heap_push(&listing->runs, run, run_before);
    else
        feed_release(slice);
    return 0;
}

/* Opens the row groups that may start before the earliest event of those that are open. */
static int open_due_runs(struct listing *listing, struct error *err)
{
    for (; listing->opened < listing->candidates->count; listing->opened++) {
        const struct candidate *candidate = &listing->candidates->items[listing->opened];
        const struct run *earliest = listing->runs.count ? listing->runs.items[0] : nullptr;

        if (earliest && row_group_first_ts(candidate->group) > earliest->position.key[COLUMN_TS])
            break;
        if (open_run(listing, err))
            return -1;
    }
    return 0;
}

int listing_next(struct listing *listing, struct run **run, struct error *err)
{
    heap_t *runs = &listing->runs;

    if (listing->has_taken && step(runs->items[0])) {
        heap_sift(runs, run_before);
    } else if (listing->has_taken) {
        struct run *finished = runs->items[0];

        heap_pop(runs, run_before);
        feed_release(&finished->slice);
    }
    listing->has_taken = false;
    if (open_due_runs(listing, err))
        return -1;
    listing->has_taken = runs->count;
    *run = runs->count ? runs->items[0] : nullptr;
    return listing->has_taken;
}
