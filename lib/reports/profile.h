/* Call stacks and their weights, summed over a scan. */
#pragma once

#include "query/scan.h"

enum profile_kind {
    PROFILE_ON_CPU,  /* samples, weighed by their periods */
    PROFILE_OFF_CPU, /* where tasks left the CPU, weighed by the time until they were back */
};

/* Within a profile, equal frames are the same pointer. */
struct call_frame {
    const struct text *name;   /* the function; else as in libc.so.6+0x87dcb, or the address */
    const struct text *module; /* or NULL */
    size_t number;             /* its index in profile->frames */
};

struct call_stack {
    const struct text *comm;                /* or NULL */
    const struct call_frame *const *frames; /* outermost first */
    size_t depth;                           /* at least 1 */
    uint64_t count, weight;
};

/* All zeros is an empty profile. */
struct profile {
    ARRAY(struct call_stack *) stacks; /* all different, heaviest first */
    ARRAY(struct call_frame *) frames;
    const char *event; /* what was sampled, such as "cycles:u" or "off-cpu" */
    const char *unit;  /* of the weights: "nanoseconds", "cycles" or "events" */
    uint64_t count, weight;
    uint64_t dropped; /* times off the CPU that straddle lost data */

    struct text_pool texts;
    struct arena memory;
};

/*
 * The scan must have been planned. Without a type of its own, it gives the samples of cycles or of
 * the CPU clock, or else of the commonest type that has stacks. A trace that lacks those is added
 * to scan->skipped; if all do, the error says what to record. `task` is a tid, a glob for names, or
 * NULL. profile_clear() is needed even on failure.
 */
int profile_collect(struct profile *, struct scan *, enum profile_kind, const char *task,
                    struct error *);
void profile_clear(struct profile *);

/* Appends comm;outermost;...;innermost. In names, ; becomes : and control characters spaces. */
void put_folded_stack(struct buffer *, const struct call_stack *);
