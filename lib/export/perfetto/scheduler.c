/*
 * Perfetto's scheduler tracks. It draws them from switches, and stretches a run over any that are
 * missing, so the switches are made afresh from the runs that are known and pass the filter.
 */
#include "base/clock.h"
#include "export/perfetto/sequence.h"
#include "reports/intervals.h"

enum { USUAL_PRIORITY = 120, EVENTS_IN_BUNDLE = 1000 };

struct task_run {
    int64_t begin, end;
    struct task task;
    int32_t cpu, priority;
    uint32_t number;
    char letter;
};

struct task_runs {
    struct task_run *items;
    size_t count, capacity;
};

/* Writes events into packets, each of one CPU. */
struct bundler {
    struct sequence *sequence;
    int32_t cpu;
    size_t packet, bundle, count;
};

static int bundle_end(struct bundler *bundler, struct error *err)
{
    struct output *output = bundler->sequence->output;

    if (bundler->count) {
        protobuf_end(&output->buffer, bundler->bundle);
        protobuf_end(&output->buffer, bundler->packet);
    }
    bundler->count = 0;
    return output_flush_if_full(output, err);
}

static int bundle_add(struct bundler *bundler, int32_t cpu, int64_t ts, int32_t tid, unsigned field,
                      struct buffer *payload, struct error *err)
{
    struct buffer *out = &bundler->sequence->output->buffer;

    if ((cpu != bundler->cpu || bundler->count == EVENTS_IN_BUNDLE) && bundle_end(bundler, err))
        return -1;
    if (!bundler->count++) {
        bundler->packet = packet_begin(bundler->sequence, TIME_UNKNOWN, 0);
        bundler->bundle = protobuf_begin(out, PACKET_FTRACE_EVENTS);
        protobuf_integer(out, BUNDLE_CPU, bundler->cpu = cpu);
    }
    size_t event = protobuf_begin(out, BUNDLE_EVENT);

    protobuf_integer(out, FTRACE_TIMESTAMP, sequence_time(bundler->sequence, ts));
    protobuf_integer(out, FTRACE_PID, MAX(tid, 0));
    protobuf_bytes(out, field, buffer_span(payload));
    protobuf_end(out, event);
    payload->size = 0;
    return 0;
}

/* Perfetto reads a state as Linux 4.4 wrote it, unless it is told of another kernel. */
static int64_t state_bits(char letter)
{
    static const char letters[] = "SDTXI";
    static const int64_t bits[] = {0x1, 0x2, 0x4, 0x10, 0x402, 0};

    return bits[strchrnul(letters, letter) - letters];
}

static struct span name_of(struct task task)
{
    return task.comm ? text_span(task.comm) : span_of_string(task.tid ? "" : "swapper");
}

/* Either may be NULL, for the idle task. */
static int put_switch(struct bundler *bundler, const struct task_run *from,
                      const struct task_run *to, struct buffer *payload, struct error *err)
{
    static const struct task_run idle = {.priority = USUAL_PRIORITY, .letter = 'R'};
    const struct task_run *leaving = from ? from : &idle, *coming = to ? to : &idle;

    protobuf_bytes(payload, SWITCH_PREV_COMM, name_of(leaving->task));
    protobuf_integer(payload, SWITCH_PREV_PID, leaving->task.tid);
    protobuf_integer(payload, SWITCH_PREV_PRIO, leaving->priority);
    protobuf_integer(payload, SWITCH_PREV_STATE, state_bits(leaving->letter));
    protobuf_bytes(payload, SWITCH_NEXT_COMM, name_of(coming->task));
    protobuf_integer(payload, SWITCH_NEXT_PID, coming->task.tid);
    protobuf_integer(payload, SWITCH_NEXT_PRIO, coming->priority);
    return bundle_add(bundler, to ? to->cpu : leaving->cpu, to ? to->begin : leaving->end,
                      leaving->task.tid, FTRACE_SCHED_SWITCH, payload, err);
}

static void keep_run(void *context, const struct interval *run)
{
    struct task_runs *runs = context;
    uint32_t number = runs->count;

    if (run->passes && run->task.tid > 0 && run->cpu != NOT_RECORDED)
        *array_push(runs) =
            (struct task_run){run->begin,
                              run->end,
                              run->task,
                              run->cpu,
                              run->priority == NOT_RECORDED ? USUAL_PRIORITY : run->priority,
                              number,
                              run->letter};
}

static int compare_runs(const void *a, const void *b)
{
    const struct task_run *left = a, *right = b;

    return left->cpu != right->cpu       ? COMPARE(left->cpu, right->cpu)
           : left->begin != right->begin ? COMPARE(left->begin, right->begin)
           : left->end != right->end     ? COMPARE(left->end, right->end)
                                         : COMPARE(left->number, right->number);
}

static bool follows(const struct task_run *run)
{
    return run[-1].cpu == run->cpu && run[-1].end == run->begin;
}

static int put_switches(struct bundler *bundler, struct buffer *payload, struct error *err)
{
    struct sequence *sequence = bundler->sequence;
    struct task_runs runs = {};
    struct interval_sink sink = {KIND_BIT(INTERVAL_RUN), &sequence->texts, keep_run,
                                 .context = &runs};
    int status = intervals_find(sequence->scan, sequence->view, &sink, err);

    array_sort(&runs, compare_runs);
    for (size_t i = 0; i < runs.count && !status; i++) {
        const struct task_run *run = &runs.items[i];

        status = put_switch(bundler, i && follows(run) ? run - 1 : nullptr, run, payload, err);
        if (!status && (i + 1 == runs.count || !follows(run + 1)))
            status = put_switch(bundler, run, nullptr, payload, err);
    }
    free(runs.items);
    return status;
}

static int put_wakeups(struct bundler *bundler, struct buffer *payload, struct error *err)
{
    struct sequence *sequence = bundler->sequence;
    unsigned waking = kernel_kinds_in(sequence->view) & KIND_BIT(KERNEL_WAKING);
    struct kernel_walk *walk =
        kernel_walk_new(sequence->scan, sequence->view,
                        (waking ? waking : KIND_BIT(KERNEL_WAKEUP)) | KIND_BIT(KERNEL_WAKEUP_NEW),
                        &sequence->texts);
    struct kernel_event event;
    int found;

    while ((found = kernel_walk_next(walk, &event, err)) > 0) {
        if (!event.passes || event.cpu == NOT_RECORDED)
            continue;
        protobuf_bytes(payload, WAKING_COMM, name_of(event.other));
        protobuf_integer(payload, WAKING_PID, event.other.tid);
        if (event.number != NOT_RECORDED)
            protobuf_integer(payload, WAKING_TARGET_CPU, event.number);
        if ((found = bundle_add(bundler, event.cpu, event.ts, event.task.tid, FTRACE_SCHED_WAKING,
                                payload, err)))
            break;
    }
    kernel_walk_free(walk);
    return found;
}

/* Wakeups go first, so that one precedes a switch of the same time. */
int sequence_put_scheduler(struct sequence *sequence, struct error *err)
{
    struct bundler bundler = {sequence};
    struct buffer payload = {};
    bool failed = put_wakeups(&bundler, &payload, err) || put_switches(&bundler, &payload, err) ||
                  bundle_end(&bundler, err);

    buffer_free(&payload);
    return failed ? -1 : 0;
}
