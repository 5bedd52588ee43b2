/* Keeps an agent's duties in step with its orders. All of this is for the main thread. */
#pragma once

#include "client/agent/agent.h"

/* Takes up the orders that were saved, as far as they are still due, and what they left behind. */
void duties_resume(struct agent *, const json_t *saved, const json_t *due);

/* Starts what is new, stops what is gone, and tries again what failed a while ago. */
void duties_follow(struct agent *, const json_t *orders);

/* {ID: {"state", "error"}}. The caller owns it. */
json_t *duties_progress(const struct agent *);

/* Drops those that are neither due nor running, once the server has been told so. */
void duties_retire(struct agent *, const json_t *orders, const json_t *reported);

/* How soon there may be progress to report, up to a limit. */
int duties_quiet_ms(struct agent *, int limit_ms);

/* How far the server's copy of the slowest recording trails it. */
int64_t duties_lag_ns(const struct agent *);

/* Stops them all, and waits for that. */
void duties_end(struct agent *);
