/* Syscalls, interrupts and block requests. */
#include <inttypes.h>

#include "reports/pairing.h"

enum { MINOR_BITS = 20, SECTOR_BYTES = 512 };

/* A device's name is its major and minor number. */
static void name_by_number(struct pairing *pairing, struct interval *interval)
{
    bool is_device = interval->kind == INTERVAL_BLOCK;
    uint64_t number = interval->number, key = number << 1 | is_device;

    if (interval->name || (interval->name = map_get(&pairing->numbered_names, key)))
        return;
    char *name = is_device ? string_format("%" PRIu64 ":%" PRIu64, number >> MINOR_BITS,
                                           number % (1 << MINOR_BITS))
                           : string_format("#%" PRId64, interval->number);

    interval->name = text_intern(pairing->sink->texts, span_of_string(name));
    map_put(&pairing->numbered_names, key, interval->name);
    free(name);
}

/* An event says which call it is of by a number, or else by a name, or not at all. */
static bool is_of_another(const struct interval *interval, const struct kernel_event *event)
{
    if (interval->number != NOT_RECORDED && event->number != NOT_RECORDED)
        return interval->number != event->number;
    return interval->number == NOT_RECORDED && event->name && event->name != interval->name;
}

static void end_call(struct pairing *pairing, struct pending *call,
                     const struct kernel_event *event)
{
    if (is_of_another(&call->interval, event))
        pairing_abandon(pairing, call, event->ts);
    else
        pairing_end(pairing, call, event);
}

/* With both raw and named events, a call enters twice. The name is the better one to keep. */
void pair_syscall_entry(struct pairing *pairing, const struct kernel_event *event)
{
    if (event->task.tid == NOT_RECORDED)
        return;
    struct task_state *task = pairing_task(pairing, event->task.tid);
    struct interval *call = &task->syscall.interval;
    bool is_twin = task->syscall.is_open && !event->name && call->number == NOT_RECORDED &&
                   !gaps_between(&pairing->gaps, call->begin, event->ts, CPU_ANY);

    if (is_twin)
        call->number = event->number;
    else
        name_by_number(pairing, pairing_begin(pairing, &task->syscall, INTERVAL_SYSCALL, event));
}

void pair_syscall_exit(struct pairing *pairing, const struct kernel_event *event)
{
    end_call(pairing, &pairing_task(pairing, event->task.tid)->syscall, event);
}

void pair_interrupt_entry(struct pairing *pairing, const struct kernel_event *event)
{
    struct cpu_state *cpu = pairing_cpu(pairing, event->cpu);

    if (event->cpu == NOT_RECORDED)
        return;
    name_by_number(pairing, event->kind == KERNEL_IRQ_ENTRY
                                ? pairing_begin(pairing, &cpu->irq, INTERVAL_IRQ, event)
                                : pairing_begin(pairing, &cpu->softirq, INTERVAL_SOFTIRQ, event));
}

void pair_interrupt_exit(struct pairing *pairing, const struct kernel_event *event)
{
    struct cpu_state *cpu = pairing_cpu(pairing, event->cpu);

    end_call(pairing, event->kind == KERNEL_IRQ_EXIT ? &cpu->irq : &cpu->softirq, event);
}

/* A request without data, such as a flush, has no sector that its two events agree on. */
static uint64_t request_key(const struct kernel_event *event)
{
    uint64_t place = event->sector_count > 0 ? (uint64_t)event->sector : -(uint64_t)event->letter;

    return hash_u64(event->number) ^ place;
}

void pair_block_issue(struct pairing *pairing, const struct kernel_event *event)
{
    struct pending *request = map_get(&pairing->requests, request_key(event));

    if (!request)
        map_put(&pairing->requests, request_key(event), request = allocate(1, sizeof *request));
    pairing_begin(pairing, request, INTERVAL_BLOCK, event)->size_bytes =
        (int64_t)(uint32_t)MAX(event->sector_count, 0) * SECTOR_BYTES;
    name_by_number(pairing, &request->interval);
}

void pair_block_complete(struct pairing *pairing, const struct kernel_event *event)
{
    struct pending *request = map_remove(&pairing->requests, request_key(event));

    if (request)
        pairing_end(pairing, request, event);
    free(request);
}
