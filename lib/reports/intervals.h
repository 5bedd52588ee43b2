/* What tasks and CPUs did from one kernel event to another. */
#pragma once

#include "reports/kernel_events.h"

enum interval_kind {
    INTERVAL_RUN,     /* a task is on a CPU */
    INTERVAL_WAIT,    /* it is runnable, from its wakeup or preemption until it runs */
    INTERVAL_OFF_CPU, /* from one of its runs to the next */
    INTERVAL_SYSCALL,
    INTERVAL_IRQ,
    INTERVAL_SOFTIRQ,
    INTERVAL_BLOCK, /* from a request's issue to its completion */
    INTERVAL_KIND_COUNT
};

/* A member that a kind or a tracer lacks is NOT_RECORDED or NULL. */
struct interval {
    enum interval_kind kind;
    int64_t begin, end;
    int32_t cpu; /* where it ends */
    struct task task;
    struct task other; /* that woke the waiting task, or that preempted it */

    /*
     * Whether the scan's filter passes either event. Of a switch that involves two tasks, that
     * counts for a run and for time off the CPU if the task leaves, and for a wait if it comes.
     */
    bool passes;

    const struct text *name; /* of a syscall, an interrupt or a device; as in #231 if it has none */
    int64_t number, result;  /* as in the events */
    char letter;        /* as in the events; for a wait, R if it follows a preemption, else W */
    int32_t priority;   /* of a run */
    int64_t size_bytes; /* of a block request */

    /* For time off the CPU, the JSON of the task's stack in the pool, in up to two parts. */
    const struct text *stack, *outer_stack;
};

typedef void interval_fn(void *context, const struct interval *);

struct interval_sink {
    unsigned kinds; /* a mask of KIND_BIT() */
    struct text_pool *texts;
    interval_fn *take;
    interval_fn
        *drop; /* gets those that straddle missing events, and have no true length; or NULL */
    void *context;
    bool wants_stacks;
    bool is_brief; /* as KERNEL_BRIEFLY */
    bool
        guesses_first_runs; /* they come as they end, before the CPU is known to be wholly traced */

    /* Another core then reads the events and adds to `texts`. Only for runs and waits. */
    bool reads_ahead;
};

/*
 * Passes on the intervals of one trace of a planned scan, each as it ends, and a run before the
 * wait that ends with it. Both ends must be within the scan's times, but for each CPU's first and
 * last run: those are cut to fit, and come last. A CPU with no switch in that time has no runs.
 */
int intervals_find(struct scan *, const struct trace_view *, const struct interval_sink *,
                   struct error *);

/* Whether a trace has the events for a kind of interval. */
bool intervals_are_recorded(const struct trace_view *, enum interval_kind);
