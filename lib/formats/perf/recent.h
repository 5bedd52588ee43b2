/*
 * Since when a CPU's records may be missing, which perf does not say. Samples that were written
 * after a LOST record may have earlier times than it, one for each context that was interrupted. So
 * the loss is taken to begin several records before.
 */
#pragma once

#include "base/clock.h"
#include "base/json.h"
#include "base/map.h"

enum { RECENT_RECORDS = 8 };

struct recent_times {
    int64_t ts[RECENT_RECORDS];
    unsigned oldest;
};

/* All zeros is one that has seen no record. */
struct recent {
    struct map by_cpu;
};

struct recent_times *recent_add_cpu(struct recent *, int64_t cpu, int64_t ts);

static inline void recent_note(struct recent *recent, int64_t cpu, int64_t ts)
{
    struct recent_times *times = map_get(&recent->by_cpu, cpu);

    times = times ? times : recent_add_cpu(recent, cpu, TIME_UNKNOWN);
    times->ts[times->oldest] = ts;
    times->oldest = (times->oldest + 1) % RECENT_RECORDS;
}

/* A time up to which a CPU, or if that is negative every CPU, lost nothing new; or TIME_UNKNOWN. */
int64_t recent_safe_time(const struct recent *, int64_t cpu);

json_t *recent_checkpoint(const struct recent *);
void recent_restore(struct recent *, const json_t *checkpoint);
void recent_clear(struct recent *);
