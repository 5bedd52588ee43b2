/* The report on run-queue latency. */
#include <inttypes.h>

#include "reports/answers/latency.h"

enum { HISTORY_RUNS = 4096, HOLDERS_NAMED = 3 };

/* The times are apart so that they are not copied as one, which stalls on the end just written. */
struct past_run {
    int64_t begin;
    struct task task;
    int64_t end;
};

/* A CPU's latest runs. Run number n is at n % HISTORY_RUNS. */
struct history {
    struct past_run runs[HISTORY_RUNS];
    size_t count;
};

struct holder {
    struct task task;
    uint64_t time_ns;
};

struct holders {
    struct holder *items;
    size_t count;
};

struct wakeups {
    struct latency latency;
    ARRAY(struct history *) histories; /* by CPU */
};

static struct history *history_of(struct wakeups *wakeups, size_t cpu)
{
    while (wakeups->histories.count <= cpu)
        (void)array_push(&wakeups->histories);
    if (!wakeups->histories.items[cpu])
        wakeups->histories.items[cpu] = allocate(1, sizeof(struct history));
    return wakeups->histories.items[cpu];
}

static void remember_run(struct history *history, const struct interval *run)
{
    history->runs[history->count++ % HISTORY_RUNS] =
        (struct past_run){run->begin, run->task, run->end};
}

static void forget_runs(struct wakeups *wakeups)
{
    while (wakeups->histories.count)
        free(wakeups->histories.items[--wakeups->histories.count]);
}

static int longest_first(const void *a, const void *b)
{
    return COMPARE(((const struct holder *)b)->time_ns, ((const struct holder *)a)->time_ns);
}

/* The caller frees holders->items. */
static void find_holders(const struct history *history, const struct interval *wait,
                         struct holders *holders)
{
    size_t known = MIN(history->count, HISTORY_RUNS);
    struct map by_tid = {};

    holders->items = reallocate(nullptr, known + 1, sizeof *holders->items);
    for (size_t back = 1; back <= known; back++) {
        const struct past_run *run = &history->runs[(history->count - back) % HISTORY_RUNS];
        struct holder *holder = map_get(&by_tid, run->task.tid);

        if (run->end <= wait->begin)
            break;
        if (!holder) {
            *(holder = &holders->items[holders->count++]) = (struct holder){run->task};
            map_put(&by_tid, run->task.tid, holder);
        }
        holder->time_ns += (uint64_t)run->end - MAX(run->begin, wait->begin);
    }
    array_sort(holders, longest_first);
    map_clear(&by_tid, nullptr);
}

static void put_task(struct buffer *out, struct task task)
{
    if (task.tid == 0)
        put_string(out, "idle");
    else
        put_format(out, "%s:%" PRId32, task.comm ? task.comm->bytes : "", task.tid);
}

static json_t *take_note(struct buffer *text)
{
    json_t *note = text->size ? json_text(buffer_span(text)) : json_null();

    text->size = 0;
    return note;
}

[[gnu::noinline]] static json_t *explain(const struct history *history, const struct interval *wait)
{
    struct holders holders = {};
    struct buffer text = {};
    json_t *notes = json_array();

    if (wait->letter == 'W' && wait->other.tid != NOT_RECORDED)
        put_task(&text, wait->other);
    json_array_append_new(notes, take_note(&text));
    find_holders(history, wait, &holders);
    for (size_t i = 0; i < MIN(holders.count, HOLDERS_NAMED) && duration_of(wait); i++) {
        put_string(&text, i ? ", " : "");
        put_task(&text, holders.items[i].task);
        put_format(&text, " %.0f%%", 100.0 * holders.items[i].time_ns / duration_of(wait));
    }
    json_array_append_new(notes, take_note(&text));
    free(holders.items);
    buffer_free(&text);
    return notes;
}

[[gnu::flatten]] static void take(void *context, const struct interval *interval)
{
    struct wakeups *wakeups = context;
    struct outlier *outlier;

    if (interval->kind == INTERVAL_RUN)
        remember_run(history_of(wakeups, interval->cpu), interval);
    else if ((outlier = latency_add(&wakeups->latency, interval)))
        outlier->notes = explain(history_of(wakeups, interval->cpu), interval);
}

static void drop(void *context, const struct interval *interval)
{
    if (interval->kind == INTERVAL_WAIT)
        latency_drop(&((struct wakeups *)context)->latency, interval);
}

static const char *cause_of(const struct interval *wait)
{
    return wait->letter == 'W' ? "wakeup" : "preemption";
}

int report_wakeup(struct report_run *run, struct error *err)
{
    static const struct latency_style style = {{nullptr, "cause", cause_of},
                                               .note_columns = "woken_by:text held_by:text"};
    struct wakeups wakeups = {};
    struct interval_sink sink = {KIND_BIT(INTERVAL_WAIT) | KIND_BIT(INTERVAL_RUN),
                                 &run->texts,
                                 take,
                                 drop,
                                 &wakeups,
                                 .is_brief = true,
                                 .guesses_first_runs = true,
                                 .reads_ahead = true};
    bool failed =
        latency_open(&wakeups.latency, run, &style, err) ||
        select_with_intervals(run->scan, KIND_BIT(INTERVAL_WAIT),
                              "no wakeups and task switches were recorded: record sched_switch, "
                              "sched_waking and sched_wakeup_new, as -e sched does",
                              err);

    array_each (view, &run->scan->snapshot.views) {
        if (failed || !view->is_usable)
            continue;
        latency_enter_trace(&wakeups.latency, view);
        failed = intervals_find(run->scan, view, &sink, err);
        forget_runs(&wakeups);
    }
    if (!failed)
        latency_write(&wakeups.latency);
    latency_close(&wakeups.latency);
    free(wakeups.histories.items);
    return failed ? -1 : 0;
}
