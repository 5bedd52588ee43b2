/* What the files that fill an activity share. */
#pragma once

#include "reports/activity.h"

/* Adds the CPU if it is new. NULL if that would pass ACTIVITY_MAX_CELLS. */
struct activity_cpu *activity_cpu(struct activity *, int32_t number);

/* For a time from activity->from on. */
static inline uint64_t activity_offset(const struct activity *activity, int64_t ts)
{
    return (uint64_t)ts - (uint64_t)activity->from;
}

int activity_add_events(struct activity *, struct scan *, struct error *);
int activity_add_runs(struct activity *, struct scan *, struct error *);
