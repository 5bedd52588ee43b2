#include "query/scan.h"

#include "query/describe.h"
#include "query/footers.h"
#include "query/selector.h"
#include "table/loss.h"

/* As listings show a ts. */
static bool parse_seconds(const char *text, int64_t *ns)
{
    char *duration = string_format("%ss", text);
    bool is_read =
        strchr(text, '.') && !text[strspn(text, "0123456789.")] && parse_duration(duration, ns);

    free(duration);
    return is_read;
}

static int parse_bound(const char *name, const char *text, struct time_bound *bound,
                       struct error *err)
{
    int64_t ago = 0;

    *bound = (struct time_bound){.is_given = text};
    if (!text || parse_integer(text, &bound->ns) || parse_seconds(text, &bound->ns))
        return 0;
    bound->is_wall = true;
    if (parse_rfc3339(text, &bound->ns))
        return 0;
    if (strcmp(text, "now") != 0 && (*text != '-' || !parse_duration(text + 1, &ago)))
        return fail(err, E_INVALID,
                    "%s: \"%s\" is not whole nanoseconds, seconds with a point, a time with its "
                    "zone such as "
                    "2027-01-02T03:04:05Z, or a time ago such as -15m",
                    name, text);
    bound->ns = clock_now_ns(CLOCK_REALTIME) - ago;
    return 0;
}

static int parse_scope(struct scan *scan, const struct scope *scope, struct error *err)
{
    const struct time_bound *from = &scan->from, *to = &scan->to;

    if (parse_bound("from", scope->from, &scan->from, err) ||
        parse_bound("to", scope->to, &scan->to, err))
        return -1;
    if (from->is_given && to->is_given && from->is_wall == to->is_wall && from->ns > to->ns)
        return fail(err, E_INVALID, "from is later than to");
    scan->needs_wall_clock = from->is_wall || to->is_wall;
    scan->needs_one_clock = (from->is_given && !from->is_wall) || (to->is_given && !to->is_wall);
    if (scope->where && *scope->where &&
        !(scan->filter = filter_parse(scope->where, &scan->memory, err)))
        return -1;
    return 0;
}

static void collect_schemas(struct scan *scan)
{
    size_t position = 0;

    scan->schemas.count = 0;
    for (struct map_entry *entry; (entry = map_next(&scan->snapshot.tables.schemas, &position));)
        if (type_matches(scan->type, entry->value))
            *array_push(&scan->schemas) = entry->value;
}

static void keep_schema(void *tables, struct schema *schema)
{
    table_reader_keep_schema(tables, schema);
}

/*
 * A name that no event has had so far is no mistake if a live trace may yet send one. Asking costs
 * a parse of all its formats, so it is done only then.
 */
bool scan_add_coming_types(struct scan *scan)
{
    if (scan->has_listed_types)
        return false;
    scan->has_listed_types = true;
    snapshot_add_old_schemas(&scan->snapshot);
    array_each (view, &scan->snapshot.views) {
        struct error unready;

        if (!view->is_usable || !view_is_growing(view))
            continue;
        const struct capture *capture = &view->stored->capture;
        const struct format *format = format_of_capture(capture, &unready);

        if (!format || format->list_types(capture, keep_schema, &scan->snapshot.tables, &unready))
            scan->is_open_ended = true;
    }
    collect_schemas(scan);
    return true;
}

bool scan_has_usable_trace(const struct scan *scan)
{
    array_each (view, &scan->snapshot.views)
        if (view->is_usable)
            return true;
    return false;
}

int scan_select_types(struct scan *scan, const char *type, struct error *err)
{
    struct suggestion suggestion = {type};
    size_t position = 0;

    scan->type = type && *type ? type : nullptr;
    collect_schemas(scan);
    if (!scan->schemas.count)
        scan_add_coming_types(scan);
    if (!scan->type || scan->schemas.count || scan->is_open_ended || !scan_has_usable_trace(scan))
        return 0;
    for (struct map_entry *entry; (entry = map_next(&scan->snapshot.tables.schemas, &position));)
        suggestion_consider(&suggestion, ((const struct schema *)entry->value)->type);
    return fail_suggesting(err, E_INVALID, &suggestion, "no event has a type that matches");
}

static int use_label(struct scan *scan, const struct reference *reference, struct error *err)
{
    array_each (view, &scan->snapshot.views)
        if (trace_label(view->trace, reference->path))
            return 0;
    return fail(err, E_INVALID, "no selected trace has the label \"%s\"", reference->path);
}

static int use_stored(struct scan *scan, const struct reference *reference, kind_test_fn *test,
                      const void *purpose, struct error *err)
{
    struct suggestion suggestion = {reference->name};
    bool exists = false;

    array_each (schema, &scan->schemas) {
        int index = schema_find(*schema, reference->path);
        const struct column *column = &(*schema)->columns.items[MAX(index, 0)];

        exists |= index >= 0;
        if (index >= 0 && (!test || test(purpose, value_kind_of(column), column->list)))
            return 1;
    }
    if (scan_add_coming_types(scan))
        return use_stored(scan, reference, test, purpose, err);
    if (!scan->schemas.count || scan->is_open_ended || exists)
        return !exists;
    array_each (schema, &scan->schemas)
        for (size_t i = ORDER_COLUMN_COUNT; i < (*schema)->columns.count; i++)
            suggestion_consider(&suggestion, reference_name_of((*schema)->columns.items[i].path));
    return fail_suggesting(err, E_INVALID, &suggestion, "no selected event type has a column");
}

int scan_use_column(struct scan *scan, const struct reference *reference, kind_test_fn *test,
                    const void *purpose, struct error *err)
{
    bool is_time = reference->source == REFERENCE_TIME;

    if (reference->source == REFERENCE_STORED)
        return use_stored(scan, reference, test, purpose, err);
    if (reference->source == REFERENCE_LABEL && use_label(scan, reference, err))
        return -1;
    scan->needs_wall_clock |= is_time;
    return !test || test(purpose, is_time ? VALUE_TIME : VALUE_TEXT, false);
}

static bool suits_comparison(const void *comparison, enum value_kind kind, bool is_list)
{
    return filter_accepts(comparison, kind, is_list);
}

int scan_check_filter(struct scan *scan, const struct filter *filter, struct error *err)
{
    for (const struct filter *child = filter->children; child; child = child->next)
        if (scan_check_filter(scan, child, err))
            return -1;
    if (filter->children)
        return 0;
    int suits = scan_use_column(scan, &filter->column, suits_comparison, filter, err);
    const char *name = filter->column.name;

    scan->needs_one_clock |= reference_is_ts(&filter->column);
    if (suits)
        return suits < 0 ? fail_within(err, "where") : 0;
    return fail(
        err, E_INVALID,
        "where: %s cannot be compared in that way with \"%s\": numbers take numbers, text takes "
        "no &, time takes RFC 3339, and the names of values are under symbolic.",
        name, cell_text(filter->text.bits)->bytes);
}

static void put_filter_columns(struct buffer *out, const struct filter *filter)
{
    for (; filter; filter = filter->next) {
        put_format(out, " %s", filter->column.path ?: "");
        put_filter_columns(out, filter->children);
    }
}

static const char *list_columns(struct scan *scan, const char *besides_filter)
{
    struct buffer paths = {};

    put_string(&paths, besides_filter);
    put_filter_columns(&paths, scan->filter);
    const char *list = arena_copy(&scan->memory, paths.bytes, paths.size);

    buffer_free(&paths);
    return list;
}

int scan_open(struct scan *scan, struct store *store, const struct scope *scope, struct error *err)
{
    const char *selector = scope->traces ? scope->traces : "";
    struct snapshot_request request = {selector, SNAPSHOT_TAILS | SNAPSHOT_TABLES |
                                                     (scope->needs_frames ? SNAPSHOT_FRAMES : 0)};

    *scan = (struct scan){.loss = json_array(), .skipped = json_array()};
    if (parse_scope(scan, scope, err))
        return -1;
    request.since_ns = scope->ignores_past && scan->from.is_wall ? scan->from.ns : 0;
    request.columns = scope->columns ? list_columns(scan, scope->columns) : nullptr;
    if (snapshot_open(&scan->snapshot, store, request, err))
        return -1;
    if (!scan->snapshot.views.count)
        return fail(err, E_NOT_FOUND, "no trace matches \"%s\"", selector);
    if (scan_select_types(scan, scope->type, err))
        return -1;
    return scan->filter ? scan_check_filter(scan, scan->filter, err) : 0;
}

void scan_close(struct scan *scan)
{
    footers_remember(&scan->snapshot.tables);
    snapshot_close(&scan->snapshot);
    arena_clear(&scan->memory);
    free(scan->schemas.items);
    free(scan->candidates.items);
    json_decref(scan->loss);
    json_decref(scan->skipped);
}

static int64_t on_clock_of(const struct trace_view *view, struct time_bound bound,
                           int64_t otherwise)
{
    if (!bound.is_given)
        return otherwise;
    return bound.is_wall ? time_add(bound.ns, -view_wall_offset(view)) : bound.ns;
}

int64_t scan_start_of(const struct scan *scan, const struct trace_view *view)
{
    return on_clock_of(view, scan->from, INT64_MIN);
}

int64_t scan_end_of(const struct scan *scan, const struct trace_view *view)
{
    return on_clock_of(view, scan->to, INT64_MAX);
}

static bool overlaps(const struct candidate *window, int64_t first_ts, int64_t last_ts)
{
    return last_ts >= window->from && (first_ts < window->to || window->to == INT64_MAX);
}

bool candidate_is_in_time(const struct candidate *candidate)
{
    return overlaps(candidate, row_group_first_ts(candidate->group),
                    row_group_last_ts(candidate->group));
}

static struct candidate window_of(const struct scan *scan, const struct trace_view *view)
{
    return (struct candidate){view, .from = scan_start_of(scan, view),
                              .to = scan_end_of(scan, view), .filter = scan->filter};
}

/* Matching a glob is slow, and there are far more parts than types. */
struct type_choice {
    const char *pattern;
    struct map verdicts; /* by the address of a schema */
};

static bool is_wanted(const struct part *part, const struct candidate *window,
                      struct type_choice *types)
{
    static const bool verdicts[] = {false, true};
    const struct schema *schema = part->source->schema;
    const bool *verdict = map_get(&types->verdicts, (uintptr_t)schema);

    if (!verdict)
        map_put(&types->verdicts, (uintptr_t)schema,
                verdict = &verdicts[type_matches(types->pattern, schema)]);
    return *verdict && overlaps(window, part->first_ts, part->last_ts);
}

static void fetch_footers(struct scan *scan, struct type_choice *types)
{
    struct map unread = {};

    array_each (view, &scan->snapshot.views) {
        if (!view->is_usable)
            continue;
        struct candidate window = window_of(scan, view);

        array_each (part, &view->parts)
            if (!part->source->has_footer && is_wanted(part, &window, types))
                map_put(&unread, (uintptr_t)part->source, part->source);
    }
    footers_fetch(&scan->snapshot.tables, &unread);
    map_clear(&unread, nullptr);
}

static int find_groups_of(struct scan *scan, const struct trace_view *view,
                          struct type_choice *types, struct candidates *found, struct error *err)
{
    struct candidate candidate = window_of(scan, view);

    array_each (part, &view->parts) {
        if (!is_wanted(part, &candidate, types))
            continue;
        if (table_read_footer(&scan->snapshot.tables, part->source, err))
            return -1;
        struct row_groups groups = footer_groups_of(&part->source->footer, view->trace->id);

        candidate.source = part->source;
        array_each (group, &groups) {
            candidate.group = group;
            if (candidate_is_in_time(&candidate))
                *array_push(found) = candidate;
        }
    }
    return 0;
}

int scan_find_groups(struct scan *scan, const char *type, struct candidates *found,
                     struct error *err)
{
    struct type_choice types = {type};
    int status = 0;

    fetch_footers(scan, &types);
    array_each (view, &scan->snapshot.views)
        if (view->is_usable && !status)
            status = find_groups_of(scan, view, &types, found, err);
    map_clear(&types.verdicts, nullptr);
    return status;
}

void scan_take_whole_parts(struct scan *scan, part_fn *take, void *context)
{
    struct type_choice types = {scan->type};

    array_each (view, &scan->snapshot.views) {
        if (!view->is_usable)
            continue;
        struct candidate window = window_of(scan, view);
        size_t kept = 0;

        array_each (part, &view->parts) {
            if (is_wanted(part, &window, &types) &&
                overlaps(&window, part->last_ts, part->last_ts) && part->first_ts >= window.from)
                take(context, view, part);
            else
                view->parts.items[kept++] = *part;
        }
        view->parts.count = kept;
    }
    map_clear(&types.verdicts, nullptr);
}

static size_t count_candidates_before(const struct candidates *candidates,
                                      const struct trace_view *view)
{
    size_t first = 0, end = candidates->count;

    while (first < end) {
        size_t middle = (first + end) / 2;

        if (candidates->items[middle].view < view)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

struct candidates scan_candidates_of(const struct scan *scan, const struct trace_view *view)
{
    size_t first = count_candidates_before(&scan->candidates, view);
    size_t count = count_candidates_before(&scan->candidates, view + 1) - first;

    return (struct candidates){count ? scan->candidates.items + first : nullptr, count};
}

static void add_loss(struct scan *scan, const struct trace_view *view)
{
    struct candidate window = window_of(scan, view);
    size_t index;
    json_t *entry;

    json_array_foreach (view->loss, index, entry) {
        if (loss_overlaps(entry, window.from, window.to)) {
            json_array_append_new(scan->loss, entry = json_copy(entry));
            json_object_set_new(entry, "trace", json_trace_id(view->trace->id));
        }
    }
}

static void skip(struct scan *scan, const struct trace_view *view)
{
    json_array_append_new(scan->skipped, describe_skipped(view));
}

int fail_mixing_clocks(struct error *err)
{
    return fail(err, E_INVALID,
                "these traces' ts come from different boots or clocks: use time, and give from "
                "and to in RFC 3339 or as a time ago");
}

bool scan_has_one_clock(const struct scan *scan)
{
    const struct trace_view *first = nullptr;

    array_each (view, &scan->snapshot.views) {
        if (!view->is_usable || !view->parts.count)
            continue;
        first = first ? first : view;
        if (!views_share_clock(first, view))
            return false;
    }
    return true;
}

int scan_choose_traces(struct scan *scan, struct error *err)
{
    array_each (view, &scan->snapshot.views) {
        if (view->is_usable && scan->needs_wall_clock && view_wall_offset(view) == TIME_UNKNOWN) {
            view->is_usable = false;
            error_set(&view->why_not, E_INVALID,
                      "the trace's clock is not tied to the wall clock: use ts and nanoseconds, "
                      "or record with trace-cmd --date or perf -k mono");
        }
        if (!view->is_usable) {
            skip(scan, view);
            continue;
        }
        scan->used_traces++;
        add_loss(scan, view);
    }
    return scan->needs_one_clock && !scan_has_one_clock(scan) ? fail_mixing_clocks(err) : 0;
}

int scan_plan(struct scan *scan, struct error *err)
{
    if (scan_choose_traces(scan, err))
        return -1;
    return scan_find_groups(scan, scan->type, &scan->candidates, err);
}

int candidate_read(const struct candidate *candidate, struct table_reader *reader,
                   struct slice *slice, struct error *err)
{
    const struct row_group *group = candidate->group;
    bool ends_early = row_group_last_ts(group) >= candidate->to && candidate->to < INT64_MAX;

    slice_open(slice, reader, candidate->view, candidate->source, group, err);
    if (row_group_first_ts(group) < candidate->from || ends_early) {
        size_t end =
            ends_early ? slice_find_time(slice, candidate->to, 0, group->rows) : group->rows;
        size_t first = slice_find_time(slice, candidate->from, 0, end);

        slice->rows += first;
        slice->row_count = end - first;
    }
    if (candidate->filter && slice->row_count)
        filter_apply(candidate->filter, slice);
    return slice->failed ? -1 : 0;
}
