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

struct spread {
    uint64_t percentiles[PERCENTILE_COUNT]; /* 50, 90, 99 and 100 */
    uint64_t by_power[POWER_COUNT];         /* how many durations have each length in bits */
};

/* Of all the lists together, which must not all be empty. */
struct spread spread_of(const struct durations *const *lists, size_t count);
