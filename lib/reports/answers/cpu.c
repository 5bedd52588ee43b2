/* The report on time on the CPU. */
#include "base/clock.h"
#include "reports/answers/latency.h"
#include "reports/merge.h"

struct cpu_use {
    int32_t cpu;
    const struct trace_view *last_view;
    uint64_t elapsed_ns, busy_ns, idle_ns, runs;
};

struct cpu_times {
    struct report_run *run;
    struct breakdown breakdown;
    struct group total;
    const struct trace_view *view;
    uint64_t view_ns, elapsed_ns; /* of that trace, and of all */
    struct map by_cpu;
    ARRAY(struct cpu_use *) cpus;
};

static void add_to_cpu(struct cpu_times *times, const struct interval *run)
{
    struct cpu_use *use = map_get(&times->by_cpu, run->cpu);

    if (!use) {
        map_put(&times->by_cpu, run->cpu,
                *array_push(&times->cpus) = use = allocate(1, sizeof *use));
        use->cpu = run->cpu;
    }
    if (use->last_view != times->view)
        use->elapsed_ns += times->view_ns;
    use->last_view = times->view;
    *(run->task.tid ? &use->busy_ns : &use->idle_ns) += duration_of(run);
    use->runs += run->task.tid != 0;
}

static bool is_selected(struct cpu_times *times, const struct interval *run)
{
    return run->task.tid && run->passes && task_is_chosen(&times->run->tasks, run->task);
}

static void add_to_group(struct group *group, const struct interval *run)
{
    group->count++;
    group->total_ns += duration_of(run);
    group->flagged += run->letter == 'R';
}

static void take(void *context, const struct interval *run)
{
    struct cpu_times *times = context;

    add_to_cpu(times, run);
    if (is_selected(times, run)) {
        add_to_group(&times->total, run);
        add_to_group(breakdown_find(&times->breakdown, run), run);
    }
}

static void drop(void *context, const struct interval *run)
{
    struct cpu_times *times = context;

    times->run->dropped += is_selected(times, run);
}

static const char measure_columns[] = "time:duration percent:percent runs:count preemptions:count";

static void put_measures(const struct cpu_times *times, const struct group *group,
                         struct sheet *sheet)
{
    sheet_put_count(sheet, group->total_ns);
    sheet_put_ratio(sheet, group->total_ns, times->elapsed_ns, 100);
    sheet_put_count(sheet, group->count);
    sheet_put_count(sheet, group->flagged);
}

static void write_groups(struct cpu_times *times)
{
    struct breakdown *breakdown = &times->breakdown;
    struct sheet *sheet = sheet_begin(times->run, "total", "In all");

    sheet_add_columns(sheet, measure_columns);
    put_measures(times, &times->total, sheet);

    sheet = breakdown_begin_sheet(breakdown);
    sheet_add_columns(sheet, measure_columns);
    for (size_t i = 0, shown = sheet_limit(sheet, times->run, breakdown->groups.count); i < shown;
         i++) {
        breakdown_put_keys(breakdown, breakdown->groups.items[i], sheet);
        put_measures(times, breakdown->groups.items[i], sheet);
    }
}

static int lowest_first(const void *a, const void *b)
{
    return COMPARE((*(struct cpu_use *const *)a)->cpu, (*(struct cpu_use *const *)b)->cpu);
}

static void write_cpus(struct cpu_times *times)
{
    struct sheet *sheet = sheet_begin(times->run, "cpus", "Each CPU");

    sheet_add_columns(
        sheet, "*cpu:id busy:duration idle:duration unknown:duration percent:percent runs:count");
    array_sort(&times->cpus, lowest_first);
    array_each (each, &times->cpus) {
        const struct cpu_use *use = *each;
        uint64_t known_ns = use->busy_ns + use->idle_ns;

        sheet_put_id(sheet, use->cpu);
        sheet_put_count(sheet, use->busy_ns);
        sheet_put_count(sheet, use->idle_ns);
        sheet_put_count(sheet, use->elapsed_ns - MIN(known_ns, use->elapsed_ns));
        sheet_put_ratio(sheet, use->busy_ns, use->elapsed_ns, 100);
        sheet_put_count(sheet, use->runs);
    }
}

static int add_trace(struct cpu_times *times, const struct trace_view *view, struct error *err)
{
    struct report_run *run = times->run;
    struct interval_sink sink = {KIND_BIT(INTERVAL_RUN), &run->texts,        take, drop, times,
                                 .is_brief = true,       .reads_ahead = true};
    struct time_range range = scan_time_range(run->scan, view);

    times->view = view;
    times->view_ns = (uint64_t)range.to - range.from;
    times->elapsed_ns += times->view_ns;
    breakdown_enter_trace(&times->breakdown, view);
    return intervals_find(run->scan, view, &sink, err);
}

int report_cpu(struct report_run *run, struct error *err)
{
    static const struct vocabulary none;
    struct cpu_times times = {run};
    bool failed = breakdown_open(&times.breakdown, run, report_option(run, "by"), &none, err) ||
                  select_with_intervals(run->scan, KIND_BIT(INTERVAL_RUN),
                                        "no task switches were recorded: record sched_switch", err);

    array_each (view, &run->scan->snapshot.views)
        failed = failed || (view->is_usable && add_trace(&times, view, err));
    if (!failed) {
        write_groups(&times);
        write_cpus(&times);
    }
    breakdown_close(&times.breakdown);
    map_clear(&times.by_cpu, free);
    free(times.cpus.items);
    return failed ? -1 : 0;
}
