/* Spreads what ran on each CPU over an activity's bins. */
#include "reports/activity_parts.h"

#include <math.h>

#include "base/clock.h"
#include "reports/intervals.h"
#include "reports/merge.h"

/* About so many switches are read on either side, for the runs that reach in from there. */
enum { MARGIN_SWITCHES = 100000 };

struct spreading {
    struct activity *activity;
    struct time_range read;
};

static void fill_bin(struct activity_bin *bin, struct task task, uint64_t ns)
{
    bin->is_known = true;
    if (task.tid == 0)
        return;
    bin->busy_ns += ns;
    if (ns > bin->task_ns) {
        bin->task = task;
        bin->task_ns = ns;
    }
}

static void spread_run(void *context, const struct interval *run)
{
    const struct spreading *spreading = context;
    struct activity *activity = spreading->activity;
    struct activity_cpu *cpu;

    if (run->end <= activity->from || run->begin >= activity->to ||
        !(cpu = activity_cpu(activity, run->cpu)))
        return;
    uint64_t step = activity->step_ns;
    uint64_t at = activity_offset(activity, MAX(run->begin, activity->from));
    uint64_t end = activity_offset(activity, MIN(run->end, activity->to));

    for (uint64_t ns; at < end; at += ns) {
        ns = MIN(end - at, step - at % step);
        fill_bin(&cpu->bins[at / step], run->task, ns);
    }
    if (run->task.tid != 0 && (uint64_t)run->end - (uint64_t)run->begin >= step)
        *array_push(&cpu->runs) = (struct activity_run){
            run->begin > spreading->read.from ? run->begin : TIME_UNKNOWN,
            run->end < spreading->read.to ? run->end : TIME_UNKNOWN, run->task};
}

static int64_t margin_ns(const struct trace_view *view)
{
    double switches = 0, first = INFINITY, last = -INFINITY;

    array_each (part, &view->parts) {
        if (kernel_kind_of(part->source->schema) == KERNEL_SWITCH) {
            switches += (double)part->rows;
            first = MIN(first, (double)part->first_ts);
            last = MAX(last, (double)part->last_ts);
        }
    }
    return switches > 2 * MARGIN_SWITCHES ? (int64_t)((last - first) * MARGIN_SWITCHES / switches)
                                          : INT64_MAX;
}

int activity_add_runs(struct activity *activity, struct scan *scan, struct error *err)
{
    const struct trace_view *view = scan->snapshot.views.items;
    int64_t margin = margin_ns(view);
    struct spreading spreading = {activity};
    struct interval_sink sink = {KIND_BIT(INTERVAL_RUN), &activity->texts, spread_run,
                                 .context = &spreading,  .is_brief = true, .reads_ahead = true};
    struct scan wider = *scan;

    wider.filter = nullptr;
    wider.from = (struct time_bound){true, .ns = time_add(activity->from, -margin)};
    wider.to = (struct time_bound){true, .ns = time_add(activity->to, margin)};
    wider.candidates = (struct candidates){};
    int status = scan_find_groups(&wider, nullptr, &wider.candidates, err);

    spreading.read = scan_time_range(&wider, view);
    status = status ? status : intervals_find(&wider, view, &sink, err);
    scan->snapshot.tables = wider.snapshot.tables; /* reading may have moved its buffers */
    free(wider.candidates.items);
    return status;
}
