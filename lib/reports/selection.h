/* Which traces and tasks an analysis is about. */
#pragma once

#include "reports/kernel_events.h"

/* Fails, with a reason, if a planned scan has skipped all its traces. */
int check_some_are_usable(const struct scan *, struct error *);

typedef bool trace_test_fn(const void *context, const struct trace_view *);

/*
 * Moves the traces of a planned scan that fail a test to its skipped ones. `lack` says what they
 * lack and how to record it. It is the error too, if that leaves no trace.
 */
int select_recorded(struct scan *, trace_test_fn *, const void *context, const char *lack,
                    struct error *);

struct task_choice {
    const char *pattern;
    int64_t tid;
    struct map verdicts; /* by name */
};

/* The pattern is a tid, a glob for names, or NULL for all tasks. */
struct task_choice task_choice_of(const char *pattern);
void task_choice_clear(struct task_choice *);

/* The names that it is given must all be of one pool. */
bool task_is_chosen(struct task_choice *, struct task);
