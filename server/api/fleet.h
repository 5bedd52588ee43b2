/* What the operators' and the agents' routes under /v1/fleet share. */
#pragma once

#include "server/api/routes.h"
#include "server/fleet/fleet.h"

struct roster *request_roster(const struct request *);

/* Revokes its token and forgets it. */
int dismiss_agent(struct request *, struct agent *, struct error *);

/* Whether the agent's last snapshot of this flight recorder is long enough ago. */
bool has_cooled_down(const struct order *flight, const struct agent *);

/* Any of the pointers may be NULL. */
struct snapshot_wish {
    const struct order *flight;
    const char *selector, *reason;
    bool is_forced;
};

/* Places the order, and answers with it. */
int order_snapshot(struct request *, struct snapshot_wish, struct error *);
