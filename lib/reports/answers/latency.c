#include "reports/answers/latency.h"

#include "base/clock.h"
#include "query/describe.h"

enum { WORST_BY_DEFAULT = 20, WORST_AT_MOST = 100 };

static bool has_intervals(const void *kinds, const struct trace_view *view)
{
    for (enum interval_kind kind = 0; kind < INTERVAL_KIND_COUNT; kind++)
        if ((*(const unsigned *)kinds & KIND_BIT(kind)) && intervals_are_recorded(view, kind))
            return true;
    return false;
}

int select_with_intervals(struct scan *scan, unsigned kinds, const char *lack, struct error *err)
{
    return select_recorded(scan, has_intervals, &kinds, lack, err);
}

int latency_open(struct latency *latency, struct report_run *run, const struct latency_style *style,
                 struct error *err)
{
    const json_t *up_to = json_object_get(run->request, "worst_up_to");

    *latency = (struct latency){run, style};
    latency->worst_up_to_ns =
        json_is_integer(up_to) ? (uint64_t)json_integer_value(up_to) : UINT64_MAX;
    latency->worst_limit =
        run->limit == INT64_MAX ? WORST_BY_DEFAULT : MIN(run->limit, WORST_AT_MOST);
    return breakdown_open(&latency->breakdown, run, report_option(run, "by"), &style->vocabulary,
                          err);
}

void latency_close(struct latency *latency)
{
    array_each (outlier, &latency->worst)
        json_decref(outlier->notes);
    free(latency->worst.items);
    breakdown_close(&latency->breakdown);
}

void latency_enter_trace(struct latency *latency, const struct trace_view *view)
{
    latency->view = view;
    breakdown_enter_trace(&latency->breakdown, view);
}

static bool is_selected(struct latency *latency, const struct interval *interval)
{
    return interval->passes && task_is_chosen(&latency->run->tasks, interval->task);
}

static struct outlier *rank(struct latency *latency, const struct interval *interval)
{
    struct outlier *worst = latency->worst.items;
    size_t place = latency->worst.count;

    while (place && duration_of(&worst[place - 1].interval) < duration_of(interval))
        place--;
    if (place == latency->worst_limit)
        return nullptr;
    if (latency->worst.count == latency->worst_limit)
        json_decref(worst[--latency->worst.count].notes);
    struct outlier *slot = array_push(&latency->worst);

    for (; slot > latency->worst.items + place; slot--)
        *slot = slot[-1];
    *slot = (struct outlier){*interval, latency->view};
    return slot;
}

struct outlier *latency_add(struct latency *latency, const struct interval *interval)
{
    if (!is_selected(latency, interval))
        return nullptr;
    struct group *group = breakdown_find(&latency->breakdown, interval);
    uint64_t duration = duration_of(interval);

    group->count++;
    group->total_ns += duration;
    group->flagged += latency->style->has_failed && latency->style->has_failed(interval);
    group->size_bytes += MAX(interval->size_bytes, 0);
    *array_push(&group->durations) = duration;
    return duration <= latency->worst_up_to_ns ? rank(latency, interval) : nullptr;
}

void latency_drop(struct latency *latency, const struct interval *interval)
{
    latency->run->dropped += is_selected(latency, interval);
}

static void add_measure_columns(const struct latency_style *style, struct sheet *sheet)
{
    sheet_add_columns(sheet, "count:count");
    if (style->has_failed)
        sheet_add_columns(sheet, "errors:count");
    if (style->has_bytes)
        sheet_add_columns(sheet, "bytes:bytes");
    sheet_add_columns(sheet,
                      "total:duration ~mean:duration ~p50:duration ~p90:duration ~p99:duration "
                      "~max:duration");
}

static void put_measures(const struct latency_style *style, const struct group *group,
                         const struct spread *spread, struct sheet *sheet)
{
    sheet_put_count(sheet, group->count);
    if (style->has_failed)
        sheet_put_count(sheet, group->flagged);
    if (style->has_bytes)
        sheet_put_count(sheet, group->size_bytes);
    sheet_put_count(sheet, group->total_ns);
    if (!group->count) {
        for (size_t i = 0; i <= PERCENTILE_COUNT; i++)
            sheet_put(sheet, json_null());
        return;
    }
    sheet_put_count(sheet, group->total_ns / group->count);
    for (size_t i = 0; i < PERCENTILE_COUNT; i++)
        sheet_put_count(sheet, spread->percentiles[i]);
}

static void write_total(const struct latency *latency, const struct spread *spread,
                        struct sheet *sheet)
{
    struct group total = {};

    array_each (group, &latency->breakdown.groups) {
        total.count += (*group)->count;
        total.total_ns += (*group)->total_ns;
        total.flagged += (*group)->flagged;
        total.size_bytes += (*group)->size_bytes;
    }
    add_measure_columns(latency->style, sheet);
    put_measures(latency->style, &total, spread, sheet);
}

/* That of all the groups, and then that of each of the first. The caller frees them. */
static struct spread *find_spreads(const struct breakdown *breakdown, size_t shown)
{
    const struct durations **lists = allocate(breakdown->groups.count, sizeof *lists);
    struct spread *spreads = allocate(1 + shown, sizeof *spreads);

    for (size_t i = 0; i < breakdown->groups.count; i++)
        lists[i] = &breakdown->groups.items[i]->durations;
    spreads[0] = (struct spread){lists, breakdown->groups.count};
    for (size_t i = 0; i < shown; i++)
        spreads[1 + i] = (struct spread){lists + i, 1};
    spreads_find(spreads, 1 + shown);
    free(lists);
    return spreads;
}

static void write_histogram(struct report_run *run, const uint64_t *by_power)
{
    struct sheet *sheet = sheet_begin(run, "histogram", "Histogram");
    size_t first = 0, end = POWER_COUNT;

    while (first < end && !by_power[first])
        first++;
    while (first < end && !by_power[end - 1])
        end--;
    sheet_add_columns(sheet, "from:duration to:duration count:count");
    for (size_t bits = first; bits < end; bits++) {
        uint64_t from = bits ? UINT64_C(1) << (bits - 1) : 0;

        sheet_put_count(sheet, from);
        sheet_put_count(sheet, bits ? 2 * from - 1 : 0);
        sheet_put_count(sheet, by_power[bits]);
    }
}

static void put_outlier(const struct vocabulary *vocabulary, const struct outlier *outlier,
                        struct sheet *sheet)
{
    const struct interval *interval = &outlier->interval;
    int64_t wall_offset = view_wall_offset(outlier->view);
    size_t index;
    json_t *note;

    sheet_put_count(sheet, duration_of(interval));
    sheet_put(sheet, json_trace_id(outlier->view->trace->id));
    sheet_put(sheet, json_integer(interval->begin));
    sheet_put(sheet, wall_offset == TIME_UNKNOWN
                         ? json_null()
                         : json_time(time_add(interval->begin, wall_offset)));
    sheet_put_id(sheet, interval->cpu);
    sheet_put_text(sheet, interval->task.comm);
    sheet_put_id(sheet, interval->task.tid);
    if (vocabulary->name)
        sheet_put_text(sheet, interval->name);
    if (vocabulary->class)
        sheet_put(sheet, json_string(vocabulary->class_of(interval)));
    json_array_foreach (outlier->notes, index, note)
        sheet_put(sheet, json_incref(note));
}

static void write_worst(const struct latency *latency)
{
    const struct vocabulary *vocabulary = &latency->style->vocabulary;
    struct sheet *sheet = sheet_begin(latency->run, "worst", "The worst");

    sheet_add_columns(sheet,
                      "duration:duration trace:trace ts:ts time:time cpu:id comm:text tid:id");
    if (vocabulary->name)
        sheet_add_column(sheet, span_of_string(vocabulary->name), "text", false);
    if (vocabulary->class)
        sheet_add_column(sheet, span_of_string(vocabulary->class), "text", false);
    if (latency->style->note_columns)
        sheet_add_columns(sheet, latency->style->note_columns);
    array_each (outlier, &latency->worst)
        put_outlier(vocabulary, outlier, sheet);
}

struct sheet *latency_write(struct latency *latency)
{
    struct breakdown *breakdown = &latency->breakdown;
    struct sheet *total = sheet_begin(latency->run, "total", "In all");
    struct sheet *groups = breakdown_begin_sheet(breakdown);
    size_t shown = sheet_limit(groups, latency->run, breakdown->groups.count);
    struct spread *spreads = find_spreads(breakdown, shown);

    write_total(latency, &spreads[0], total);
    add_measure_columns(latency->style, groups);
    for (size_t i = 0; i < shown; i++) {
        breakdown_put_keys(breakdown, breakdown->groups.items[i], groups);
        put_measures(latency->style, breakdown->groups.items[i], &spreads[1 + i], groups);
    }
    write_histogram(latency->run, spreads[0].by_power);
    write_worst(latency);
    free(spreads);
    return total;
}
