/* What the files that pair kernel events into intervals share. */
#pragma once

#include "reports/gaps.h"
#include "reports/intervals.h"
#include "reports/merge.h"

/* An interval that has begun, unless is_open is false. */
struct pending {
    bool is_open;
    bool is_broken; /* events are missing from it, though no loss says so */
    struct interval interval;
};

struct task_state {
    struct pending wait, off_cpu, syscall;
    bool is_partly_traced; /* some of its switches were not recorded */
    bool is_chosen;        /* a switch was recorded that only its being traced explains */
};

struct cpu_state {
    struct pending first_run, run, irq, softirq;
    bool is_partly_traced;
    struct task_state *runner; /* NULL for the idle task */
    struct task_state *leaver; /* whose stack ftrace may record next */
};

struct pairing {
    const struct interval_sink *sink;
    struct gaps gaps;
    struct time_range window;
    int64_t unseen_switch_ts; /* when a switch last showed that the one before it is missing */
    uint64_t switches, unseen_switches;
    bool has_filter;
    ARRAY(struct cpu_state) cpus; /* by number, from NOT_RECORDED */
    struct map tasks, requests, numbered_names;
    struct arena memory;
};

struct task_state *pairing_task(struct pairing *, int32_t tid);
/* It holds until the next call. */
struct cpu_state *pairing_cpu(struct pairing *, int32_t cpu);

/* Begins an interval at an event. Returns it, for the caller to complete. */
struct interval *pairing_begin(struct pairing *, struct pending *, enum interval_kind,
                               const struct kernel_event *);

/* Ends an interval, if it has begun, and passes it on: as dropped if events are missing from it. */
void pairing_end(struct pairing *, struct pending *, const struct kernel_event *);

/* Gives up on an interval that has no end. It counts as dropped if events are missing from it. */
void pairing_abandon(struct pairing *, struct pending *, int64_t ts);

void pairing_deliver(struct pairing *, const struct interval *, bool is_whole);

typedef void pair_fn(struct pairing *, const struct kernel_event *);

pair_fn pair_switch, pair_wakeup, pair_stack, pair_syscall_entry, pair_syscall_exit,
    pair_interrupt_entry, pair_interrupt_exit, pair_block_issue, pair_block_complete;

/* Passes on each CPU's first and last run. */
void pair_outer_runs(struct pairing *);
