/* Exact percentiles of many durations, in two passes. */
#pragma once

#include <stdint.h>

#include "base/memory.h"

/* Each is at most INT64_MAX. */
struct durations {
    uint64_t *items;
    size_t count, capacity;
};

enum { PERCENTILE_COUNT = 4, POWER_COUNT = 65 };

/* Of some lists of durations together. Start with the first two members. */
struct spread {
    const struct durations *const *lists;
    size_t list_count;

    uint64_t percentiles[PERCENTILE_COUNT]; /* 50, 90, 99 and 100 */
    uint64_t by_power[POWER_COUNT];         /* how many durations have each length in bits */
};

/* Fills them in, on all cores. */
void spreads_find(struct spread *, size_t count);
