/* The kernel's events in one vocabulary, whether ftrace, perf or LTTng recorded them. */
#pragma once

#include "query/scan.h"

enum kernel_kind {
    KERNEL_SWITCH,
    KERNEL_WAKING, /* a wakeup begins */
    KERNEL_WAKEUP, /* the task is on a run queue */
    KERNEL_WAKEUP_NEW,
    KERNEL_SYSCALL_ENTRY,
    KERNEL_SYSCALL_EXIT,
    KERNEL_IRQ_ENTRY,
    KERNEL_IRQ_EXIT,
    KERNEL_SOFTIRQ_ENTRY,
    KERNEL_SOFTIRQ_EXIT,
    KERNEL_BLOCK_ISSUE,
    KERNEL_BLOCK_COMPLETE,
    KERNEL_STACK, /* ftrace's, for the event before it on its CPU */
    KERNEL_USER_STACK,
    KERNEL_KIND_COUNT
};

/* Sets of kinds are masks of these. */
#define KIND_BIT(kind) (1U << (kind))

/* Among a walk's kinds, this saves reading pids, priorities and the targets of wakeups. */
#define KERNEL_BRIEFLY KIND_BIT(KERNEL_KIND_COUNT)

/* A number that was not recorded. */
enum { NOT_RECORDED = -1 };

/* A CPU from this number up counts as not recorded. Linux has at most half as many. */
enum { KERNEL_MAX_CPUS = 16384 };

struct task {
    int32_t tid;             /* 0 is each CPU's idle task */
    const struct text *comm; /* or NULL */
};

/* A member that a kind or a tracer lacks is NOT_RECORDED or NULL. */
struct kernel_event {
    enum kernel_kind kind;
    int64_t ts;
    int32_t cpu, pid;
    bool passes;       /* the scan's filter */
    struct task task;  /* that ran; at a switch, the one that leaves */
    struct task other; /* that a switch brings in, or that is woken */

    /* A syscall's, an IRQ's or a softirq's; a wakeup's target CPU; major << 20 | minor. */
    int64_t number;
    const struct text *name; /* of a syscall, an IRQ or a softirq */
    int64_t result;          /* what a syscall returns, or a block request's error; else 0 */

    /*
     * How a task leaves: R runnable, S asleep, D uninterruptible, I idle, T stopped or X dead.
     * What a block request does: R read, W write, D discard, F flush or N none of these.
     */
    char letter;
    int32_t priority, other_priority; /* at a switch; 120 is nice 0 */
    int64_t sector, sector_count;

    const struct text *stack; /* its JSON, until the next event */
};

/* The kind of a schema's events, or -1 if they are of none. */
int kernel_kind_of(const struct schema *);

/* The kinds that a trace has, at any time. */
unsigned kernel_kinds_in(const struct trace_view *);

struct kernel_walk;

/*
 * One trace of a planned scan. Events that fail the scan's filter come too, since the others make
 * no sense without them. Names go into the pool. Stacks are read only with KERNEL_STACK. Where
 * several ftrace instances recorded one type on one CPU, only one of them is read.
 */
struct kernel_walk *kernel_walk_new(struct scan *, const struct trace_view *, unsigned kinds,
                                    struct text_pool *);
void kernel_walk_free(struct kernel_walk *);

/* Returns 1 and the next event in time order, 0 at the end, or -1. */
int kernel_walk_next(struct kernel_walk *, struct kernel_event *, struct error *);
