/* Lists of what a trace is missing, kept as the JSON that the API shows. */
#pragma once

#include "base/clock.h"
#include "base/json.h"

enum loss_cause {
    LOSS_RING_OVERRUN,
    LOSS_TRUNCATED_CAPTURE,
    LOSS_DAMAGED_CAPTURE,
    LOSS_DAMAGED_STORAGE,
    LOSS_AGENT_DOWN,
    LOSS_EXPIRED,
    LOSS_SPOOL_OVERFLOW,
    LOSS_EARLIER_SNAPSHOT,
};

struct loss {
    enum loss_cause cause;
    const char *stream; /* or NULL for all */
    int64_t from, to;   /* or TIME_UNKNOWN */
    uint64_t count;     /* of events, or 0 if unknown */
    const char *detail; /* or NULL */
};

/* Adds an entry. Once the list is long, it widens the last entry of the same cause and stream. */
void loss_add(json_t *list, struct loss);

/* Adds an entry that a sender wrote. Returns false if it is not one. */
bool loss_add_entry(json_t *list, const json_t *entry);

/* Whether an entry may concern events with from <= ts < to. */
bool loss_overlaps(const json_t *entry, int64_t from, int64_t to);
