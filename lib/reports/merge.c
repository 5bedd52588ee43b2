#include "reports/merge.h"

#include "base/heap.h"
#include "query/feed.h"

enum { CODES_PER_LINE = 32, PREFETCH_ROWS = 64 };

struct open_group {
    struct slice slice; /* first, as a feed has it */
    struct lane lane;
    struct series order[ORDER_COLUMN_COUNT];
    const uint64_t *times; /* by row */
    size_t end_row;
};

struct merge {
    struct text_pool *texts;
    struct map projections;       /* by the address of a schema */
    struct candidates candidates; /* earliest first */
    struct feed *feed;
    size_t admitted;
    int64_t due_ts; /* when the first group that is not admitted starts */
    heap_t groups;
    bool has_taken;
};

static int64_t order_key(const struct open_group *group, size_t column)
{
    const struct vector *vector = &group->order[column].vector;

    return (int64_t)vector->cells[vector->codes[group->lane.row]];
}

static inline bool group_before(const void *a, const void *b)
{
    const struct open_group *left = a, *right = b;

    if (left->lane.ts != right->lane.ts)
        return left->lane.ts < right->lane.ts;
    if (order_key(left, COLUMN_STREAM) != order_key(right, COLUMN_STREAM))
        return order_key(left, COLUMN_STREAM) < order_key(right, COLUMN_STREAM);
    return order_key(left, COLUMN_TIE) < order_key(right, COLUMN_TIE);
}

static uint8_t *mark_passing(struct slice *slice, const struct filter *filter)
{
    const uint16_t *rows = slice->rows;
    size_t row_count = slice->row_count;
    uint8_t *passes = memset(slice_allocate(slice, slice->group->rows, 1), 0, slice->group->rows);

    filter_apply(filter, slice);
    for (size_t i = 0; i < slice->row_count; i++)
        passes[slice->rows[i]] = true;
    slice->rows = rows;
    slice->row_count = row_count;
    return passes;
}

static const uint64_t *cells_by_row(struct slice *slice, const struct vector *vector)
{
    if (vector->codes == codes_counting_up())
        return vector->cells;
    uint64_t *cells = slice_allocate(slice, slice->group->rows, sizeof *cells);

    for (size_t row = 0; row < slice->group->rows; row++)
        cells[row] = vector->cells[vector->codes[row]];
    return cells;
}

/* With no filter, the rows in scope are one stretch. */
static void decode_group(struct slice *slice, const void *context)
{
    const struct merge *merge = context;
    struct open_group *group = (struct open_group *)slice;
    const struct projection *projection =
        map_get(&merge->projections, (uintptr_t)slice->source->schema);

    group->lane = (struct lane){.row = slice->rows[0], .projection = projection};
    group->end_row = group->lane.row + slice->row_count;
    for (size_t i = 0; i < ORDER_COLUMN_COUNT; i++)
        group->order[i] = slice_column(slice, i);
    group->times = cells_by_row(slice, &group->order[COLUMN_TS].vector);
    for (size_t i = 0; i < PROJECTION_MAX_COLUMNS; i++)
        group->lane.columns[i] = slice_series(
            slice, &(struct reference){.path = projection->paths[i] ? projection->paths[i] : ""});
    for (size_t i = 0; i < PROJECTION_MAX_FILTERS; i++)
        if (projection->filters[i])
            group->lane.passes[i] = mark_passing(slice, projection->filters[i]);
}

static int earliest_first(const void *a, const void *b)
{
    return COMPARE(row_group_first_ts(((const struct candidate *)a)->group),
                   row_group_first_ts(((const struct candidate *)b)->group));
}

struct merge *merge_new(struct scan *scan, const struct trace_view *view, struct text_pool *texts,
                        project_fn *project, void *context)
{
    static const struct projection left_out;
    struct candidates own = scan_candidates_of(scan, view);
    struct merge *merge = allocate(1, sizeof *merge);

    *merge = (struct merge){texts, .due_ts = INT64_MIN};
    array_each (candidate, &own) {
        const struct schema *schema = candidate->source->schema;

        if (schema->is_untimed)
            continue;
        const struct projection *projection = map_get(&merge->projections, (uintptr_t)schema);

        if (!projection && !(projection = project(context, schema)))
            projection = &left_out;
        map_put(&merge->projections, (uintptr_t)schema, projection);
        if (projection != &left_out)
            *array_push(&merge->candidates) = *candidate;
    }
    array_each (candidate, &merge->candidates)
        candidate->filter = nullptr;
    array_sort(&merge->candidates, earliest_first);
    merge->feed =
        feed_new(scan, &merge->candidates, sizeof(struct open_group), decode_group, merge);
    return merge;
}

void merge_free(struct merge *merge)
{
    if (!merge)
        return;
    feed_free(merge->feed);
    array_each (group, &merge->groups)
        feed_release(*group);
    map_clear(&merge->projections, nullptr);
    free(merge->groups.items);
    free(merge->candidates.items);
    free(merge);
}

static void intern_texts(struct merge *merge, struct slice *slice, struct series *series)
{
    uint64_t *cells = slice_allocate(slice, series->vector.cell_count, sizeof *cells);

    for (size_t code = 0; code < series->vector.cell_count; code++) {
        struct value value = series_value(series, code);

        cells[code] = cell_of_text(
            value.kind ? text_intern(merge->texts, text_span(cell_text(value.bits))) : nullptr);
    }
    series->vector.cells = cells;
}

[[gnu::noinline]] static int admit_group(struct merge *merge, struct error *err)
{
    struct slice *slice;

    if (feed_next(merge->feed, &slice, err) <= 0)
        return -1;
    struct open_group *group = (struct open_group *)slice;

    if (++merge->admitted < merge->candidates.count)
        merge->due_ts = row_group_first_ts(merge->candidates.items[merge->admitted].group);
    if (!slice->row_count) {
        feed_release(slice);
        return 0;
    }
    for (size_t i = 0; i < PROJECTION_MAX_COLUMNS; i++)
        if (group->lane.columns[i].kind == VALUE_TEXT)
            intern_texts(merge, slice, &group->lane.columns[i]);
    group->lane.ts = (int64_t)group->times[group->lane.row];
    heap_push(&merge->groups, group, group_before);
    return 0;
}

/* Another core wrote the columns, and there are too many for the processor to foresee. */
static void prefetch_rows(const struct open_group *group, size_t first)
{
    for (size_t i = 0; i < PROJECTION_MAX_COLUMNS; i++)
        __builtin_prefetch(group->lane.columns[i].vector.codes + first);
    for (size_t row = first; row < first + CODES_PER_LINE; row += CODES_PER_LINE / 4)
        __builtin_prefetch(group->times + row);
}

static void step_earliest(heap_t *groups)
{
    struct open_group *group = groups->items[0];

    if (++group->lane.row < group->end_row) {
        group->lane.ts = (int64_t)group->times[group->lane.row];
        if (group->lane.row % CODES_PER_LINE == 0 &&
            group->lane.row + 2 * PREFETCH_ROWS < group->end_row)
            prefetch_rows(group, group->lane.row + PREFETCH_ROWS);
        heap_sift(groups, group_before);
    } else {
        heap_pop(groups, group_before);
        feed_release(&group->slice);
    }
}

static const struct lane *earliest_lane(const struct merge *merge)
{
    return merge->groups.count ? &((const struct open_group *)merge->groups.items[0])->lane
                               : nullptr;
}

int merge_next(struct merge *merge, const struct lane **lane, struct error *err)
{
    if (merge->has_taken)
        step_earliest(&merge->groups);
    merge->has_taken = false;
    while ((!(*lane = earliest_lane(merge)) || merge->due_ts <= (*lane)->ts) &&
           merge->admitted < merge->candidates.count)
        if (admit_group(merge, err))
            return -1;
    return merge->has_taken = *lane;
}

struct time_range scan_time_range(const struct scan *scan, const struct trace_view *view)
{
    struct candidates own = scan_candidates_of(scan, view);
    struct time_range range = {INT64_MAX, INT64_MIN};

    array_each (part, &view->parts) {
        if (!part->is_side_band && !part->source->schema->is_untimed)
            range =
                (struct time_range){MIN(range.from, part->first_ts), MAX(range.to, part->last_ts)};
    }
    array_each (candidate, &own) {
        struct time_range both = {MAX(range.from, candidate->from), MIN(range.to, candidate->to)};

        if (both.from <= both.to)
            return both;
    }
    return (struct time_range){};
}
