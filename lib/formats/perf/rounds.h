/*
 * Puts records in time order. perf copies its buffers one after another, and marks the end of each
 * round of that. Nothing in a round is older than the newest record of the round before the last.
 */
#pragma once

#include "formats/perf/attr.h"
#include "formats/perf/record.h"

struct queued {
    int64_t time;
    uint64_t place; /* which of the two stores, in the lowest bit, and the offset in it */
};

struct queue {
    struct queued *items;
    size_t count, capacity;
};

/* All zeros is an empty one. */
struct rounds {
    struct buffer stores[2];
    unsigned current;
    struct queue waiting, spare;
    size_t taken;
    int64_t previous_time, newest, limit;
    int64_t released; /* every record up to this time has been taken */
};

void rounds_clear(struct rounds *);

/* Copies a record. If it has no time, it stays behind the one before it. */
void rounds_add(struct rounds *, const struct perf_record *, struct attr *, int64_t time);

/* Whether a round has grown so large that it has to be ended without a mark. */
bool rounds_is_full(const struct rounds *);

/* Ends a round. Everything can be taken after the last. */
void rounds_end(struct rounds *, bool is_last);

/* The next record that is due. Call it until there is none, before adding more. */
bool rounds_take(struct rounds *, struct perf_record *, struct attr **);
