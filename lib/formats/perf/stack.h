/*
 * A sample's call stack: its call chain, and then what unwinding its copy of the user stack gives.
 */
#pragma once

#include "formats/perf/machine.h"
#include "formats/perf/sample.h"

static inline bool attr_has_stacks(const struct attr *attr)
{
    return attr_samples(attr, SAMPLE_CALLCHAIN) ||
           (attr_samples(attr, SAMPLE_REGS_USER) && attr_samples(attr, SAMPLE_STACK_USER));
}

/* Start with {machine}. */
struct stack_maker {
    struct machine *machine;
    struct buffer frames, json;
};

void stack_maker_clear(struct stack_maker *);

/* The stack as JSON, within the pool. */
const struct text *stack_make(struct stack_maker *, const struct attr *, const struct sample *,
                              enum cpu_mode, struct text_pool *);
