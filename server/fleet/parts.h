/* What the files of this folder share. */
#pragma once

#include "server/fleet/fleet.h"

struct fleet {
    struct server *server;
    ARRAY(struct roster *) rosters;
    struct event *save_timer;
    int64_t revision; /* of the last entry that was read from the catalog */
};

/* These change only what is in memory. */
struct agent *roster_add_agent(struct roster *, const json_t *document);
void roster_remove_agent(struct agent *);
struct order *roster_place_order(struct roster *, const json_t *document);
void roster_remove_order(struct roster *, struct order *);

/* Answers the heartbeats that are being held of the agents that the order is for. */
void roster_tell_agents(struct roster *, const struct order *);

/* A snapshot ends when all of its agents have sent theirs. */
void order_end_if_done(struct order *);

size_t roster_count_active_orders(const struct roster *);

/* As the catalog has them. The caller owns these. */
json_t *agent_document(const struct agent *);
json_t *order_document(const struct order *);

void fleet_save_soon(struct fleet *);
