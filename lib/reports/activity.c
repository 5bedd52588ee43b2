#include "reports/activity_parts.h"

#include "base/clock.h"
#include "reports/intervals.h"

static bool has_too_many_cpus(const struct activity *activity)
{
    return activity->cpus.count * activity->bin_count > ACTIVITY_MAX_CELLS;
}

struct activity_cpu *activity_cpu(struct activity *activity, int32_t number)
{
    struct activity_cpu *cpu = map_get(&activity->cpus_by_number, number);

    if (cpu || has_too_many_cpus(activity))
        return cpu;
    cpu = *array_push(&activity->cpus) = allocate(1, sizeof *cpu);
    cpu->number = number;
    cpu->bins = allocate(activity->bin_count, sizeof *cpu->bins);
    map_put(&activity->cpus_by_number, number, cpu);
    return cpu;
}

/* Bins are whole nanoseconds, so there may be fewer than were asked for. The last may be cut. */
static int lay_out(struct activity *activity, const struct scan *scan, size_t most_bins,
                   struct error *err)
{
    const struct trace_view *view = scan->snapshot.views.items;
    int64_t first = INT64_MAX, last = INT64_MIN;

    array_each (part, &view->parts) {
        if (!part->is_side_band) {
            first = MIN(first, part->first_ts);
            last = MAX(last, part->last_ts);
        }
    }
    if (first > last) /* there are no events */
        first = 0;
    activity->from = scan->from.is_given ? scan_start_of(scan, view) : first;
    activity->to = scan->to.is_given ? scan_end_of(scan, view) : time_add(last, 1);
    if (activity->from >= activity->to)
        return 0;
    uint64_t last_offset = activity_offset(activity, activity->to) - 1;

    if (last_offset >= INT64_MAX)
        return fail(err, E_INVALID, "from and to are too far apart");
    activity->step_ns = last_offset / most_bins + 1;
    activity->bin_count = last_offset / activity->step_ns + 1;
    return 0;
}

static int lowest_first(const void *a, const void *b)
{
    return COMPARE((*(struct activity_cpu *const *)a)->number,
                   (*(struct activity_cpu *const *)b)->number);
}

int activity_make(struct activity *activity, struct scan *scan, size_t most_bins, struct error *err)
{
    const struct trace_view *view = scan->snapshot.views.items;

    *activity = (struct activity){.step_ns = 1};
    if (scan->snapshot.views.count > 1)
        return fail(err, E_INVALID, "a timeline is of one trace, but %zu are selected",
                    scan->snapshot.views.count);
    if (view_check_usable(view, err))
        return -1;
    activity->has_switches = intervals_are_recorded(view, INTERVAL_RUN);
    gaps_open(&activity->gaps, view);
    if (lay_out(activity, scan, most_bins, err))
        return -1;
    if (activity->bin_count && (activity_add_events(activity, scan, err) ||
                                (activity->has_switches && activity_add_runs(activity, scan, err))))
        return -1;
    if (has_too_many_cpus(activity))
        return fail(err, E_LIMIT, "the trace has too many CPUs for %zu bins: ask for fewer",
                    activity->bin_count);
    array_sort(&activity->cpus, lowest_first);
    return 0;
}

void activity_clear(struct activity *activity)
{
    array_each (cpu, &activity->cpus) {
        free((*cpu)->bins);
        free((*cpu)->runs.items);
        free(*cpu);
    }
    free(activity->cpus.items);
    gaps_close(&activity->gaps);
    map_clear(&activity->cpus_by_number, nullptr);
    text_pool_clear(&activity->texts);
}
