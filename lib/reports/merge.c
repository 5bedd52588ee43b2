#include "reports/merge.h"

#include "base/heap.h"
#include "base/pipeline.h"

struct group_lane {
    struct lane lane; /* first, so that one converts to the other */
    const struct candidate *candidate;
    struct slice slice;
    struct series order[ORDER_COLUMN_COUNT];
    size_t end_row;
    struct error failure;
};

struct planned_group {
    const struct candidate *candidate;
    const struct projection *projection;
};

struct merge {
    struct scan *scan;
    struct text_pool *texts;
    ARRAY(struct planned_group) groups; /* earliest first */
    size_t submitted, admitted;
    int64_t due_ts; /* when the first group that is not admitted starts */
    struct pipeline *pipeline;
    struct table_reader readers[PIPELINE_MAX_THREADS];
    heap_t lanes;
    bool has_taken;
};

static int64_t order_key(const struct group_lane *group, size_t column, size_t row)
{
    return (int64_t)series_at(&group->order[column], row).bits;
}

static inline bool lane_before(const void *a, const void *b)
{
    const struct group_lane *left = a, *right = b;
    int order = COMPARE(left->lane.ts, right->lane.ts);

    for (size_t i = COLUMN_STREAM; !order && i < ORDER_COLUMN_COUNT; i++)
        order = COMPARE(order_key(left, i, left->lane.row), order_key(right, i, right->lane.row));
    return order < 0;
}

static uint8_t *mark_passing(struct slice *slice, const struct filter *filter)
{
    size_t rows = slice->group->rows;
    uint8_t *passes = memset(slice_allocate(slice, rows, 1), 0, rows);

    slice->rows = codes_counting_up();
    slice->row_count = rows;
    filter_apply(filter, slice);
    for (size_t i = 0; i < slice->row_count; i++)
        passes[slice->rows[i]] = true;
    return passes;
}

static void keep_to_window(struct group_lane *group)
{
    const struct candidate *window = group->candidate;
    size_t first = 0, end = window->group->rows;

    while (first < end && order_key(group, COLUMN_TS, first) < window->from)
        first++;
    while (first < end && order_key(group, COLUMN_TS, end - 1) >= window->to)
        end--;
    group->lane.row = first;
    group->end_row = end;
}

/* Runs on any thread. */
static void decode_group(void *item, unsigned thread, void *context)
{
    struct merge *merge = context;
    struct group_lane *group = item;
    const struct candidate *candidate = group->candidate;
    const struct projection *projection = group->lane.projection;
    struct slice *slice = &group->slice;

    slice_open(slice, &merge->readers[thread], candidate->view, candidate->source, candidate->group,
               &group->failure);
    for (size_t i = 0; i < ORDER_COLUMN_COUNT; i++)
        group->order[i] = slice_column(slice, i);
    for (size_t i = 0; i < PROJECTION_MAX_COLUMNS; i++)
        group->lane.columns[i] = slice_series(
            slice, &(struct reference){.path = projection->paths[i] ? projection->paths[i] : ""});
    for (size_t i = 0; i < PROJECTION_MAX_FILTERS; i++)
        if (projection->filters[i])
            group->lane.passes[i] = mark_passing(slice, projection->filters[i]);
    keep_to_window(group);
}

static void free_group(struct group_lane *group)
{
    slice_close(&group->slice);
    free(group);
}

static int earliest_first(const void *a, const void *b)
{
    return COMPARE(row_group_first_ts(((const struct planned_group *)a)->candidate->group),
                   row_group_first_ts(((const struct planned_group *)b)->candidate->group));
}

static void plan_groups(struct merge *merge, const struct trace_view *view, project_fn *project,
                        void *context)
{
    static const struct projection left_out;
    struct map by_schema = {0};

    array_each (candidate, &merge->scan->candidates) {
        const struct schema *schema = candidate->source->schema;

        if (candidate->view != view || schema->is_untimed)
            continue;
        const struct projection *projection = map_get(&by_schema, (uintptr_t)schema);

        if (!projection && !(projection = project(context, schema)))
            projection = &left_out;
        map_put(&by_schema, (uintptr_t)schema, projection);
        if (projection != &left_out)
            *array_push(&merge->groups) = (struct planned_group){candidate, projection};
    }
    array_sort(&merge->groups, earliest_first);
    map_clear(&by_schema, NULL);
}

struct merge *merge_new(struct scan *scan, const struct trace_view *view, struct text_pool *texts,
                        project_fn *project, void *context)
{
    struct merge *merge = allocate(1, sizeof *merge);

    *merge = (struct merge){scan, texts, .due_ts = INT64_MIN};
    merge->pipeline = pipeline_new(decode_group, merge);
    for (size_t i = 0; i < PIPELINE_MAX_THREADS; i++)
        merge->readers[i].store = scan->snapshot.tables.store;
    plan_groups(merge, view, project, context);
    return merge;
}

void merge_free(struct merge *merge)
{
    if (!merge)
        return;
    for (struct group_lane *group; (group = pipeline_take(merge->pipeline, true));)
        free_group(group);
    pipeline_free(merge->pipeline);
    array_each (group, &merge->lanes)
        free_group(*group);
    for (size_t i = 0; i < PIPELINE_MAX_THREADS; i++) {
        if (merge->readers[i].damaged_file)
            merge->scan->snapshot.tables.damaged_file = merge->readers[i].damaged_file;
        table_reader_clear(&merge->readers[i]);
    }
    free(merge->lanes.items);
    free(merge->groups.items);
    free(merge);
}

static void intern_texts(struct merge *merge, struct slice *slice, struct series *series)
{
    uint64_t *cells = slice_allocate(slice, series->vector.cell_count, sizeof *cells);

    for (size_t code = 0; code < series->vector.cell_count; code++) {
        struct value value = series_value(series, code);

        cells[code] = cell_of_text(
            value.kind ? text_intern(merge->texts, text_span(cell_text(value.bits))) : NULL);
    }
    series->vector.cells = cells;
}

static struct group_lane *take_decoded(struct merge *merge)
{
    while (merge->submitted < merge->groups.count && !pipeline_is_full(merge->pipeline)) {
        const struct planned_group *planned = &merge->groups.items[merge->submitted++];
        struct group_lane *group = allocate(1, sizeof *group);

        group->candidate = planned->candidate;
        group->lane.projection = planned->projection;
        pipeline_submit(merge->pipeline, group);
    }
    if (++merge->admitted < merge->groups.count)
        merge->due_ts = row_group_first_ts(merge->groups.items[merge->admitted].candidate->group);
    return pipeline_take(merge->pipeline, true);
}

static int admit_group(struct merge *merge, struct error *err)
{
    struct group_lane *group = take_decoded(merge);
    bool failed = group->slice.failed;

    if (failed)
        *err = group->failure;
    if (failed || group->lane.row == group->end_row) {
        free_group(group);
        return failed ? -1 : 0;
    }
    for (size_t i = 0; i < PROJECTION_MAX_COLUMNS; i++)
        if (group->lane.columns[i].kind == VALUE_TEXT)
            intern_texts(merge, &group->slice, &group->lane.columns[i]);
    group->lane.ts = order_key(group, COLUMN_TS, group->lane.row);
    heap_push(&merge->lanes, group, lane_before);
    return 0;
}

static void step_earliest(heap_t *lanes)
{
    struct group_lane *group = lanes->items[0];

    if (++group->lane.row < group->end_row) {
        group->lane.ts = order_key(group, COLUMN_TS, group->lane.row);
        heap_sift(lanes, lane_before);
    } else {
        heap_pop(lanes, lane_before);
        free_group(group);
    }
}

int merge_next(struct merge *merge, const struct lane **lane, struct error *err)
{
    heap_t *lanes = &merge->lanes;

    if (merge->has_taken)
        step_earliest(lanes);
    merge->has_taken = false;
    while (merge->admitted < merge->groups.count &&
           (!lanes->count || merge->due_ts <= ((const struct lane *)lanes->items[0])->ts))
        if (admit_group(merge, err))
            return -1;
    merge->has_taken = lanes->count;
    *lane = lanes->count ? lanes->items[0] : NULL;
    return merge->has_taken;
}

struct time_range scan_time_range(const struct scan *scan, const struct trace_view *view)
{
    struct time_range range = {INT64_MAX, INT64_MIN};

    array_each (part, &view->parts) {
        if (!part->is_side_band && !part->source->schema->is_untimed)
            range =
                (struct time_range){MIN(range.from, part->first_ts), MAX(range.to, part->last_ts)};
    }
    array_each (candidate, &scan->candidates) {
        if (candidate->view == view && range.from <= range.to)
            return (struct time_range){MAX(range.from, candidate->from),
                                       MIN(range.to, candidate->to)};
    }
    return (struct time_range){0};
}
