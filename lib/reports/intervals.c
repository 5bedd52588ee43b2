#include "reports/intervals.h"

#include "base/pipeline.h"
#include "reports/pairing.h"

enum { BATCH_EVENTS = 128, BATCH_AHEAD_EVENTS = 16384 };

#define SWITCHES KIND_BIT(KERNEL_SWITCH)
#define WAKEUPS (KIND_BIT(KERNEL_WAKING) | KIND_BIT(KERNEL_WAKEUP) | KIND_BIT(KERNEL_WAKEUP_NEW))

static const struct {
    unsigned begins, ends; /* kinds of events */
    bool is_on_one_cpu;
} interval_kinds[INTERVAL_KIND_COUNT] = {
    [INTERVAL_RUN] = {SWITCHES, SWITCHES, true},
    [INTERVAL_WAIT] = {WAKEUPS, SWITCHES},
    [INTERVAL_OFF_CPU] = {SWITCHES, SWITCHES},
    [INTERVAL_SYSCALL] = {KIND_BIT(KERNEL_SYSCALL_ENTRY), KIND_BIT(KERNEL_SYSCALL_EXIT)},
    [INTERVAL_IRQ] = {KIND_BIT(KERNEL_IRQ_ENTRY), KIND_BIT(KERNEL_IRQ_EXIT), true},
    [INTERVAL_SOFTIRQ] = {KIND_BIT(KERNEL_SOFTIRQ_ENTRY), KIND_BIT(KERNEL_SOFTIRQ_EXIT), true},
    [INTERVAL_BLOCK] = {KIND_BIT(KERNEL_BLOCK_ISSUE), KIND_BIT(KERNEL_BLOCK_COMPLETE)},
};

/* But for the scheduler's events, which are the most, and are called for directly. */
static pair_fn *const pair_by_kind[KERNEL_KIND_COUNT] = {
    [KERNEL_SYSCALL_ENTRY] = pair_syscall_entry,
    [KERNEL_SYSCALL_EXIT] = pair_syscall_exit,
    [KERNEL_IRQ_ENTRY] = pair_interrupt_entry,
    [KERNEL_IRQ_EXIT] = pair_interrupt_exit,
    [KERNEL_SOFTIRQ_ENTRY] = pair_interrupt_entry,
    [KERNEL_SOFTIRQ_EXIT] = pair_interrupt_exit,
    [KERNEL_BLOCK_ISSUE] = pair_block_issue,
    [KERNEL_BLOCK_COMPLETE] = pair_block_complete,
    [KERNEL_STACK] = pair_stack,
    [KERNEL_USER_STACK] = pair_stack,
};

bool intervals_are_recorded(const struct trace_view *view, enum interval_kind kind)
{
    unsigned recorded = kernel_kinds_in(view);

    return (recorded & interval_kinds[kind].begins) && (recorded & interval_kinds[kind].ends);
}

struct task_state *pairing_task(struct pairing *pairing, int32_t tid)
{
    struct task_state *task = map_get(&pairing->tasks, tid);

    if (!task)
        map_put(&pairing->tasks, tid, task = arena_allocate(&pairing->memory, sizeof *task));
    return task;
}

struct cpu_state *pairing_cpu(struct pairing *pairing, int32_t cpu)
{
    size_t index = cpu - NOT_RECORDED;

    while (pairing->cpus.count <= index)
        (void)array_push(&pairing->cpus);
    return &pairing->cpus.items[index];
}

void pairing_deliver(struct pairing *pairing, const struct interval *interval, bool is_whole)
{
    const struct interval_sink *sink = pairing->sink;
    interval_fn *receive = is_whole ? sink->take : sink->drop;

    if (receive && (sink->kinds & KIND_BIT(interval->kind)))
        receive(sink->context, interval);
}

static bool straddles_loss(struct pairing *pairing, const struct interval *interval)
{
    return pairing->gaps.list.count &&
           gaps_between(&pairing->gaps, interval->begin, interval->end,
                        interval_kinds[interval->kind].is_on_one_cpu ? interval->cpu : CPU_ANY);
}

void pairing_abandon(struct pairing *pairing, struct pending *pending, int64_t ts)
{
    pending->interval.end = ts;
    if (pending->is_open && (pending->is_broken || straddles_loss(pairing, &pending->interval)))
        pairing_deliver(pairing, &pending->interval, false);
    pending->is_open = false;
}

/* An initialiser would clear the whole interval first, which takes longer than all the rest. */
struct interval *pairing_begin(struct pairing *pairing, struct pending *pending,
                               enum interval_kind kind, const struct kernel_event *event)
{
    struct interval *interval = &pending->interval;

    if (pending->is_open)
        pairing_abandon(pairing, pending, event->ts);
    pending->is_open = true;
    pending->is_broken = false;
    interval->kind = kind;
    interval->begin = event->ts;
    interval->cpu = event->cpu;
    interval->task = event->task;
    interval->other = (struct task){NOT_RECORDED};
    interval->passes = event->passes;
    interval->name = event->name;
    interval->number = event->number;
    interval->letter = event->letter;
    interval->priority = NOT_RECORDED;
    interval->size_bytes = NOT_RECORDED;
    interval->stack = interval->outer_stack = nullptr;
    return interval;
}

void pairing_end(struct pairing *pairing, struct pending *pending, const struct kernel_event *event)
{
    struct interval *interval = &pending->interval;

    if (!pending->is_open)
        return;
    pending->is_open = false;
    interval->end = event->ts;
    interval->cpu = event->cpu;
    interval->result = event->result;
    interval->passes |= event->passes && interval->kind != INTERVAL_OFF_CPU;
    pairing_deliver(pairing, interval, !pending->is_broken && !straddles_loss(pairing, interval));
}

static unsigned events_for(const struct interval_sink *sink)
{
    unsigned kinds = sink->wants_stacks ? KIND_BIT(KERNEL_STACK) | KIND_BIT(KERNEL_USER_STACK) : 0;

    kinds |= sink->is_brief ? KERNEL_BRIEFLY : 0;
    for (enum interval_kind kind = 0; kind < INTERVAL_KIND_COUNT; kind++)
        if (sink->kinds & KIND_BIT(kind))
            kinds |= interval_kinds[kind].begins | interval_kinds[kind].ends;
    return kinds;
}

static void pair_event(struct pairing *pairing, const struct kernel_event *event)
{
    switch (event->kind) {
    case KERNEL_SWITCH:
        pair_switch(pairing, event);
        break;
    case KERNEL_WAKING:
    case KERNEL_WAKEUP:
    case KERNEL_WAKEUP_NEW:
        pair_wakeup(pairing, event);
        break;
    default:
        pair_by_kind[event->kind](pairing, event);
    }
}

/* `found` is what the walk last returned. */
struct event_batch {
    struct kernel_event *events;
    size_t count, room;
    int found;
    struct error err;
};

/* Flattened, this and the next take a quarter less time. */
[[gnu::flatten]] static void read_batch(void *item, unsigned thread, void *walk)
{
    struct event_batch *batch = item;
    size_t count = 0;
    int found = 1;

    while (count < batch->room &&
           (found = kernel_walk_next(walk, &batch->events[count], &batch->err)) > 0)
        count++;
    batch->count = count;
    batch->found = found;
}

[[gnu::flatten]] static void pair_batch(struct pairing *pairing, const struct event_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        pair_event(pairing, &batch->events[i]);
}

/* One batch is paired while the other is read. A stack lasts only until the next event is read. */
static int pair_events(struct pairing *pairing, struct kernel_walk *walk, struct error *err)
{
    const struct interval_sink *sink = pairing->sink;
    size_t room = sink->reads_ahead ? BATCH_AHEAD_EVENTS : sink->wants_stacks ? 1 : BATCH_EVENTS;
    struct kernel_event *events = reallocate(nullptr, 2 * room, sizeof *events);
    struct event_batch batches[] = {{events, .room = room}, {events + room, .room = room}},
                       *ready = batches;
    struct pipeline *pipeline = pipeline_new(read_batch, walk);

    read_batch(ready, 0, walk);
    if (sink->reads_ahead && ready->found > 0)
        pipeline_add_thread(pipeline);
    while (ready->found > 0) {
        if (sink->reads_ahead)
            pipeline_submit(pipeline, &batches[ready == batches]);
        pair_batch(pairing, ready);
        if (sink->reads_ahead)
            ready = pipeline_take(pipeline, true);
        else
            read_batch(ready, 0, walk);
    }
    pair_batch(pairing, ready);
    pipeline_free(pipeline);
    free(events);
    if (ready->found)
        *err = ready->err;
    return ready->found;
}

int intervals_find(struct scan *scan, const struct trace_view *view,
                   const struct interval_sink *sink, struct error *err)
{
    struct pairing pairing = {sink, .unseen_switch_ts = INT64_MIN, .has_filter = scan->filter};
    struct kernel_walk *walk = kernel_walk_new(scan, view, events_for(sink), sink->texts);

    gaps_open(&pairing.gaps, view);
    pairing.window = scan_time_range(scan, view);
    int found = pair_events(&pairing, walk, err);

    if (!found)
        pair_outer_runs(&pairing);
    kernel_walk_free(walk);
    gaps_close(&pairing.gaps);
    map_clear(&pairing.tasks, nullptr);
    free(pairing.cpus.items);
    map_clear(&pairing.requests, free);
    map_clear(&pairing.numbered_names, nullptr);
    arena_clear(&pairing.memory);
    return found;
}
