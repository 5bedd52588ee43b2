/* Orders: what a server may ask of agents. Both ends check them. docs/fleet.md has the keys. */
#pragma once

#include "base/json.h"

struct preset {
    const char *name;
    const char *events[8]; /* up to a NULL. A kernel need not have them all */
    bool is_perf;
};

/* Ends with a zeroed one. */
extern const struct preset presets[];

/* Accepts NULL. */
const struct preset *preset_named(const char *name);

/* Where an agent stands with an order. From PROGRESS_DONE on, it has finished with it. */
enum order_progress {
    PROGRESS_WAITING,
    PROGRESS_STARTING,
    PROGRESS_RECORDING,
    PROGRESS_ARMED,
    PROGRESS_SENDING,
    PROGRESS_DONE,
    PROGRESS_REFUSED,
    PROGRESS_FAILED,
    PROGRESS_MISSED,
    PROGRESS_COUNT
};

const char *progress_name(enum order_progress);

/* That of {"state": NAME}, or PROGRESS_COUNT. */
enum order_progress progress_of(const json_t *);

enum order_kind { ORDER_RECORD, ORDER_FLIGHT, ORDER_SNAPSHOT };

enum order_kind order_kind(const json_t *order);
const char *order_kind_name(enum order_kind);

/* Checks what an operator asks to have recorded. */
int order_check(json_t *order, struct error *);

/* Whether it names perf, or a preset that perf records. */
bool order_uses_perf(const json_t *order);

/* Whether it has the form of a system, an event, SYSTEM:EVENT, or a glob of one of those. */
bool event_pattern_is_valid(const char *);

/* The name in an item of "events", or in "trigger". */
const char *order_event_name(const json_t *event);

/* "duration", "keep" or "cooldown", or else 0. */
int64_t order_duration_ns(const json_t *order, const char *key);

/* The least time between two snapshots of a flight recorder. */
int64_t order_cooldown_ns(const json_t *order);

/* When it ends on the server's clock, or INT64_MAX. */
int64_t order_end_ns(const json_t *order);

/* Checks an agent's name. */
int agent_name_check(const char *name, struct error *);

/* Written as a trace's id is. */
uint64_t order_new_id();
