#include "query/listing.h"

#include <inttypes.h>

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

void listing_open(struct listing *listing, struct scan *scan, struct position after)
{
    *listing = (struct listing){scan, &scan->candidates, after};
    array_sort(&scan->candidates, earliest_first);
}

void listing_open_lazy(struct listing *listing, struct scan *scan, struct candidates *candidates)
{
    *listing = (struct listing){scan, candidates, POSITION_START, .is_lazy = true};
    array_sort(candidates, earliest_first);
}

static void free_run(struct run *run)
{
    slice_close(&run->slice);
    free(run->columns);
    free(run);
}

void listing_close(struct listing *listing)
{
    array_each (run, &listing->runs)
        free_run(*run);
    free(listing->runs.items);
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

static int open_run(struct listing *listing, struct candidate candidate, struct error *err)
{
    size_t column_count =
        listing->is_lazy ? ORDER_COLUMN_COUNT : candidate.source->schema->columns.count;
    struct run *run = allocate(1, sizeof *run);
    bool has_event;

    candidate.from = MAX(candidate.from, listing->after.key[COLUMN_TS]);
    scan_read(listing->scan, &candidate, &run->slice, err);
    run->columns = allocate(column_count, sizeof *run->columns);
    for (size_t i = 0; i < column_count && run->slice.row_count; i++)
        run->columns[i] = slice_column(&run->slice, i);
    while ((has_event = step(run)) && !position_before(&listing->after, &run->position))
        continue;
    bool failed = run->slice.failed;

    if (has_event && !failed)
        heap_push(&listing->runs, run, run_before);
    else
        free_run(run);
    return failed ? -1 : 0;
}

/* Opens the row groups that may start before the earliest event of those that are open. */
static int open_due_runs(struct listing *listing, struct error *err)
{
    for (; listing->opened < listing->candidates->count; listing->opened++) {
        const struct candidate *candidate = &listing->candidates->items[listing->opened];
        const struct run *earliest = listing->runs.count ? listing->runs.items[0] : NULL;

        if (earliest && row_group_first_ts(candidate->group) > earliest->position.key[COLUMN_TS])
            break;
        if (row_group_last_ts(candidate->group) >= listing->after.key[COLUMN_TS] &&
            open_run(listing, *candidate, err))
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
        free_run(finished);
    }
    listing->has_taken = false;
    if (open_due_runs(listing, err))
        return -1;
    listing->has_taken = runs->count;
    *run = runs->count ? runs->items[0] : NULL;
    return listing->has_taken;
}
