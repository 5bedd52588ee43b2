/*
 * Numbers a stream's events so that (ts, tie) is unique, and equal times keep their recorded order.
 */
#pragma once

#include "base/clock.h"
#include "base/json.h"

struct tie_counter {
    int64_t latest_ts;
    uint64_t ties, reversals;
};

#define TIE_COUNTER_START ((struct tie_counter){TIME_UNKNOWN})

/*
 * An event's rank among those of its time. One that goes back in time gets a tie that no other has.
 */
static inline uint64_t tie_next(struct tie_counter *counter, int64_t ts)
{
    if (ts < counter->latest_ts)
        return UINT32_MAX + ++counter->reversals;
    counter->ties = ts == counter->latest_ts ? counter->ties + 1 : 0;
    counter->latest_ts = ts;
    return counter->ties;
}

static inline json_t *tie_counter_to_json(const struct tie_counter *counter)
{
    return json_pack("[III]", (json_int_t)counter->latest_ts, (json_int_t)counter->ties,
                     (json_int_t)counter->reversals);
}

/* Accepts NULL. */
static inline struct tie_counter tie_counter_from_json(json_t *saved)
{
    json_int_t latest_ts, ties, reversals;

    if (!saved || json_unpack(saved, "[III]", &latest_ts, &ties, &reversals))
        return TIE_COUNTER_START;
    return (struct tie_counter){latest_ts, ties, reversals};
}
