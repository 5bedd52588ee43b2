/* The report on time on the CPU. */
#include "base/clock.h"
#include "reports/answers/latency.h"
#include "reports/merge.h"

struct cpu_use {
    int32_t cpu;
    const struct trace_view *last_view;
    uint64_t elapsed_ns, busy_ns, idle_ns, runs;
};

struct usage {
    struct report_run *run;
    struct breakdown breakdown;
    struct group total;
    const struct trace_view *view;
    uint64_t view_ns, elapsed_ns; /* of that trace, and of all */
    struct map by_cpu;
    ARRAY(struct cpu_use *) cpus;
};

static void add_to_cpu(struct usage *usage, const struct interval *run)
{
    struct cpu_use *use = map_get(&usage->by_cpu, run->cpu);

    if (!use) {
        map_put(&usage->by_cpu, run->cpu,
                *array_push(&usage->cpus) = use = allocate(1, sizeof *use));
        use->cpu = run->cpu;
    }
    if (use->last_view != usage->view)
        use->elapsed_ns += usage->view_ns;
    use->last_view = usage->view;
    *(run->task.tid ? &use->busy_ns : &use->idle_ns) += duration_of(run);
    use->runs += run->task.tid != 0;
}

static bool is_selected(struct usage *usage, const struct interval *run)
{
    return run->task.tid && run->passes && task_is_chosen(&usage->run->tasks, run->task);
}

static void add_to_group(struct group *group, const struct interval *run)
{
    group->count++;
    group->total_ns += duration_of(run);
    group->flagged += run->letter == 'R';
}

static void take(void *context, const struct interval *run)
{
    struct usage *usage = context;

    add_to_cpu(usage, run);
    if (is_selected(usage, run)) {
        add_to_group(&usage->total, run);
        add_to_group(breakdown_find(&usage->breakdown, run), run);
    }
}

static void drop(void *context, const struct interval *run)
{
    struct usage *usage = context;

    usage->run->dropped += !run->task.tid || is_selected(usage, run);
}

static const char measure_columns[] = "time:duration percent:percent runs:count preemptions:count";

static void put_measures(const struct usage *usage, const struct group *group, struct sheet *sheet)
{
    sheet_put_count(sheet, group->total_ns);
    sheet_put_ratio(sheet, group->total_ns, usage->elapsed_ns, 100);
    sheet_put_count(sheet, group->count);
    sheet_put_count(sheet, group->flagged);
}

static void write_groups(struct usage *usage)
{
    struct breakdown *breakdown = &usage->breakdown;
    struct sheet sheet = sheet_begin(usage->run, "total", "In all");

    sheet_add_columns(&sheet, measure_columns);
    put_measures(usage, &usage->total, &sheet);

    sheet = breakdown_begin_sheet(breakdown);
    sheet_add_columns(&sheet, measure_columns);
    for (size_t i = 0, shown = sheet_limit(&sheet, usage->run, breakdown->groups.count); i < shown;
         i++) {
        breakdown_put_keys(breakdown, &breakdown->groups.items[i], &sheet);
        put_measures(usage, &breakdown->groups.items[i], &sheet);
    }
}

static int lowest_first(const void *a, const void *b)
{
    return COMPARE((*(struct cpu_use *const *)a)->cpu, (*(struct cpu_use *const *)b)->cpu);
}

static void write_cpus(struct usage *usage)
{
    struct sheet sheet = sheet_begin(usage->run, "cpus", "Each CPU");

    sheet_add_columns(
        &sheet, "*cpu:id busy:duration idle:duration unknown:duration percent:percent runs:count");
    array_sort(&usage->cpus, lowest_first);
    array_each (each, &usage->cpus) {
        const struct cpu_use *use = *each;
        uint64_t known_ns = use->busy_ns + use->idle_ns;

        sheet_put_id(&sheet, use->cpu);
        sheet_put_count(&sheet, use->busy_ns);
        sheet_put_count(&sheet, use->idle_ns);
        sheet_put_count(&sheet, use->elapsed_ns - MIN(known_ns, use->elapsed_ns));
        sheet_put_ratio(&sheet, use->busy_ns, use->elapsed_ns, 100);
        sheet_put_count(&sheet, use->runs);
    }
}

static int add_trace(struct usage *usage, const struct trace_view *view, struct error *err)
{
    struct report_run *run = usage->run;
    struct interval_sink sink = {KIND_BIT(INTERVAL_RUN), &run->texts, take, drop, usage};
    struct time_range range = scan_time_range(run->scan, view);

    usage->view = view;
    usage->view_ns = (uint64_t)range.to - range.from;
    usage->elapsed_ns += usage->view_ns;
    breakdown_enter_trace(&usage->breakdown, view);
    return intervals_find(run->scan, view, &sink, err);
}

int report_cpu(struct report_run *run, struct error *err)
{
    static const struct vocabulary none;
    struct usage usage = {run};
    bool failed = breakdown_open(&usage.breakdown, run, report_option(run, "by"), &none, err) ||
                  select_with_intervals(run->scan, KIND_BIT(INTERVAL_RUN),
                                        "no task switches were recorded: record sched_switch", err);

    array_each (view, &run->scan->snapshot.views)
        failed = failed || (view->is_usable && add_trace(&usage, view, err));
    if (!failed) {
        write_groups(&usage);
        write_cpus(&usage);
    }
    breakdown_close(&usage.breakdown);
    map_clear(&usage.by_cpu, free);
    free(usage.cpus.items);
    return failed ? -1 : 0;
}
