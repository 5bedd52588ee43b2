/* The reports on syscalls, interrupts and block requests. */
#include "reports/answers/latency.h"

enum { GREATEST_ERRNO = 4095 };

static void take(void *latency, const struct interval *interval)
{
    latency_add(latency, interval);
}

static void drop(void *latency, const struct interval *interval)
{
    latency_drop(latency, interval);
}

static int report_calls(struct report_run *run, unsigned kinds, const struct latency_style *style,
                        const char *lack, struct error *err)
{
    struct latency latency;
    struct interval_sink sink = {kinds, &run->texts, take, drop, &latency, .is_brief = true};
    bool failed = latency_open(&latency, run, style, err) ||
                  select_with_intervals(run->scan, kinds, lack, err);

    array_each (view, &run->scan->snapshot.views) {
        if (failed || !view->is_usable)
            continue;
        latency_enter_trace(&latency, view);
        failed = intervals_find(run->scan, view, &sink, err);
    }
    if (!failed)
        latency_write(&latency);
    latency_close(&latency);
    return failed ? -1 : 0;
}

static bool returns_errno(const struct interval *call)
{
    return call->result < 0 && call->result >= -GREATEST_ERRNO;
}

int report_syscalls(struct report_run *run, struct error *err)
{
    static const struct latency_style style = {{"syscall"}, returns_errno};

    return report_calls(
        run, KIND_BIT(INTERVAL_SYSCALL), &style,
        "no syscalls were recorded: use -e syscalls, or with perf -e 'raw_syscalls:*', "
        "or lttng enable-event -k --syscall -a",
        err);
}

static const char *kind_of_interrupt(const struct interval *interrupt)
{
    return interrupt->kind == INTERVAL_IRQ ? "hard" : "soft";
}

int report_irq(struct report_run *run, struct error *err)
{
    static const struct latency_style style = {{"irq", "kind", kind_of_interrupt}};

    return report_calls(run, KIND_BIT(INTERVAL_IRQ) | KIND_BIT(INTERVAL_SOFTIRQ), &style,
                        "no interrupts were recorded: record irq_handler_entry, irq_handler_exit, "
                        "softirq_entry and softirq_exit, as -e irq does",
                        err);
}

static const char *operation_of(const struct interval *request)
{
    switch (request->letter) {
    case 'R':
        return "read";
    case 'W':
        return "write";
    case 'D':
        return "discard";
    case 'F':
        return "flush";
    default:
        return "other";
    }
}

static bool has_error(const struct interval *request)
{
    return request->result != 0;
}

int report_block(struct report_run *run, struct error *err)
{
    static const struct latency_style style = {
        {"device", "operation", operation_of}, has_error, true};

    return report_calls(
        run, KIND_BIT(INTERVAL_BLOCK), &style,
        "no block requests were recorded: record block_rq_issue and block_rq_complete", err);
}
