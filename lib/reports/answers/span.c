/* The report on the time between any two events that share a key. */
#include <xxhash.h>

#include "query/selector.h"
#include "reports/answers/latency.h"
#include "reports/gaps.h"
#include "reports/merge.h"

enum side { BEGINNING, ENDING, SIDE_COUNT };
enum { MAX_KEYS = 4, SCAN_FILTER = SIDE_COUNT };
enum { AT_CPU, AT_TID, AT_COMM, AT_NAME, AT_KEYS }; /* then MAX_KEYS for each side */

struct span_source {
    struct projection projection; /* first, so that one converts to the other */
    bool is_on[SIDE_COUNT];
    const struct text *type;
};

struct open_span {
    struct interval interval;
    struct open_span *outer;
};

struct spans {
    struct latency latency;
    struct report_run *run;
    const char *types[SIDE_COUNT];
    struct projection projection;
    size_t key_counts[SIDE_COUNT];
    bool do_nest;

    struct gaps gaps;
    struct map open; /* by a hash of the key: the innermost */
    uint64_t unpaired;
};

static bool is_plain(const void *purpose, enum value_kind kind, bool is_list)
{
    return !is_list && (kind_is_integer(kind) || kind == VALUE_TEXT);
}

/* The column must be one of the types that the scan selects just now. */
static int parse_column(struct scan *scan, const char *name, const char **path, struct error *err)
{
    struct reference reference = reference_parse(&scan->memory, name, strlen(name));
    int suits = reference.source == REFERENCE_STORED
                    ? scan_use_column(scan, &reference, is_plain, nullptr, err)
                    : 0;

    *path = reference.path;
    if (!suits)
        return fail(err, E_INVALID, "\"%s\" is not a column of the event's integers or text", name);
    return suits < 0 ? -1 : 0;
}

static int parse_keys(struct spans *spans, enum side side, const char *list, struct error *err)
{
    struct scan *scan = spans->run->scan;
    char *copy = arena_copy(&scan->memory, list, strlen(list)), *rest;
    const char **paths = &spans->projection.paths[AT_KEYS + side * MAX_KEYS];

    for (const char *name = strtok_r(copy, ", ", &rest); name;
         name = strtok_r(nullptr, ", ", &rest)) {
        if (spans->key_counts[side] == MAX_KEYS)
            return fail(err, E_INVALID, "a key has at most %d columns", MAX_KEYS);
        if (parse_column(scan, name, &paths[spans->key_counts[side]++], err))
            return -1;
    }
    return 0;
}

static int parse_side(struct spans *spans, enum side side, struct error *err)
{
    struct report_run *run = spans->run;
    const char *type_option = side == BEGINNING ? "begin" : "end";
    const char *where = report_option(run, side == BEGINNING ? "begin_where" : "end_where");
    const char *keys =
        report_option(run, side == ENDING && report_option(run, "end_key") ? "end_key" : "key");
    const char *name = side == BEGINNING ? report_option(run, "name") : nullptr;
    struct filter *filter = nullptr;

    spans->types[side] = report_option(run, type_option);
    if (scan_select_types(run->scan, spans->types[side], err) ||
        parse_keys(spans, side, keys, err) ||
        (name && parse_column(run->scan, name, &spans->projection.paths[AT_NAME], err)) ||
        (where && (!(filter = filter_parse(where, &run->scan->memory, err)) ||
                   scan_check_filter(run->scan, filter, err))))
        return fail_within(err, "%s", type_option);
    spans->projection.filters[side] = filter;
    return 0;
}

static int parse_spans(struct spans *spans, struct error *err)
{
    spans->projection.filters[SCAN_FILTER] = spans->run->scan->filter;
    spans->do_nest = json_is_true(json_object_get(spans->run->request, "nest"));
    if (parse_side(spans, BEGINNING, err) || parse_side(spans, ENDING, err))
        return -1;
    if (spans->key_counts[BEGINNING] != spans->key_counts[ENDING])
        return fail(err, E_INVALID, "key and end_key must have as many columns as each other");
    return 0;
}

static bool has_both_types(const void *context, const struct trace_view *view)
{
    const struct spans *spans = context;
    bool has[SIDE_COUNT] = {};

    array_each (part, &view->parts)
        for (enum side side = 0; side < SIDE_COUNT; side++)
            has[side] |= type_matches(spans->types[side], part->source->schema);
    return has[BEGINNING] && has[ENDING];
}

static const struct projection *project(void *context, const struct schema *schema)
{
    struct spans *spans = context;
    struct text_pool *texts = &spans->run->texts;
    struct span_source *source = arena_allocate(&texts->arena, sizeof *source);

    source->projection = spans->projection;
    source->type = text_intern(texts, span_of_string(schema->type));
    for (enum side side = 0; side < SIDE_COUNT; side++)
        source->is_on[side] = type_matches(spans->types[side], schema);
    return source->is_on[BEGINNING] || source->is_on[ENDING] ? &source->projection : nullptr;
}

/* False if the event is not on that side, or lacks a part of the key. */
static bool find_key(const struct spans *spans, const struct lane *lane, enum side side,
                     uint64_t *key)
{
    uint64_t cells[MAX_KEYS];

    if (!((const struct span_source *)lane->projection)->is_on[side] || !lane_passes(lane, side))
        return false;
    for (size_t i = 0; i < spans->key_counts[side]; i++) {
        struct value value = series_at(&lane->columns[AT_KEYS + side * MAX_KEYS + i], lane->row);

        if (!is_plain(nullptr, value.kind, value.is_list))
            return false;
        cells[i] = value.bits;
    }
    *key = XXH3_64bits(cells, spans->key_counts[side] * sizeof *cells);
    return true;
}

static const struct text *name_of(struct spans *spans, const struct lane *lane)
{
    struct value value = series_at(&lane->columns[AT_NAME], lane->row);
    struct buffer number = {};

    if (!spans->projection.paths[AT_NAME])
        return ((const struct span_source *)lane->projection)->type;
    if (!kind_is_integer(value.kind) || value.is_list)
        return value.kind == VALUE_TEXT ? cell_text(value.bits) : nullptr;
    put_value_csv(&number, value);
    const struct text *name = text_intern(&spans->run->texts, buffer_span(&number));

    buffer_free(&number);
    return name;
}

/* Takes the innermost span of a key off the open ones. The caller frees it. */
static struct open_span *take_open(struct spans *spans, uint64_t key, int64_t ts, bool *is_whole)
{
    struct open_span *span = map_remove(&spans->open, key);

    if (!span)
        return nullptr;
    if (span->outer)
        map_put(&spans->open, key, span->outer);
    span->interval.end = ts;
    *is_whole = !gaps_between(&spans->gaps, span->interval.begin, ts, CPU_ANY);
    return span;
}

static void end_span(struct spans *spans, const struct lane *lane, uint64_t key)
{
    bool is_whole;
    struct open_span *span = take_open(spans, key, lane->ts, &is_whole);

    if (!span)
        return;
    span->interval.passes |= lane_passes(lane, SCAN_FILTER);
    if (is_whole)
        latency_add(&spans->latency, &span->interval);
    else
        latency_drop(&spans->latency, &span->interval);
    free(span);
}

static void count_unpaired(struct spans *spans, const struct interval *span)
{
    spans->unpaired += span->passes && task_is_chosen(&spans->run->tasks, span->task);
}

static void begin_span(struct spans *spans, const struct lane *lane, uint64_t key)
{
    bool is_whole;
    struct open_span *span = spans->do_nest ? nullptr : take_open(spans, key, lane->ts, &is_whole);

    if (span && is_whole)
        count_unpaired(spans, &span->interval);
    else if (span)
        latency_drop(&spans->latency, &span->interval);
    span = span ? span : allocate(1, sizeof *span);
    span->outer = map_get(&spans->open, key);
    span->interval = (struct interval){
        .begin = lane->ts,
        .cpu = lane_number(lane, AT_CPU, NOT_RECORDED),
        .task = {lane_number(lane, AT_TID, NOT_RECORDED), lane_text(lane, AT_COMM)},
        .passes = lane_passes(lane, SCAN_FILTER),
        .name = name_of(spans, lane),
    };
    map_put(&spans->open, key, span);
}

static void abandon_open(struct spans *spans)
{
    size_t position = 0;

    for (struct map_entry *entry; (entry = map_next(&spans->open, &position));) {
        for (struct open_span *span = entry->value, *outer; span; span = outer) {
            outer = span->outer;
            count_unpaired(spans, &span->interval);
            free(span);
        }
    }
    map_clear(&spans->open, nullptr);
}

/* An event that is on both sides ends one span and begins the next. */
static int pair_trace(struct spans *spans, const struct trace_view *view, struct error *err)
{
    struct merge *merge = merge_new(spans->run->scan, view, &spans->run->texts, project, spans);
    const struct lane *lane;
    uint64_t key;
    int found;

    latency_enter_trace(&spans->latency, view);
    gaps_open(&spans->gaps, view);
    while ((found = merge_next(merge, &lane, err)) > 0) {
        if (find_key(spans, lane, ENDING, &key))
            end_span(spans, lane, key);
        if (find_key(spans, lane, BEGINNING, &key))
            begin_span(spans, lane, key);
    }
    abandon_open(spans);
    gaps_close(&spans->gaps);
    merge_free(merge);
    return found;
}

int report_span(struct report_run *run, struct error *err)
{
    static const struct latency_style style = {{"name"}};
    struct spans spans = {.run = run, .projection = {{"cpu", "task.tid", "task.comm"}}};
    bool failed = latency_open(&spans.latency, run, &style, err) || parse_spans(&spans, err) ||
                  select_recorded(run->scan, has_both_types, &spans,
                                  "the events of begin and of end were not both recorded", err);

    array_each (view, &run->scan->snapshot.views)
        failed = failed || (view->is_usable && pair_trace(&spans, view, err));
    if (!failed) {
        struct sheet *total = latency_write(&spans.latency);

        sheet_add_columns(total, "unpaired:count");
        sheet_put_count(total, spans.unpaired);
    }
    latency_close(&spans.latency);
    return failed ? -1 : 0;
}
