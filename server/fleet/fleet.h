/* The agents that are enrolled, and what they have been asked to record. */
#pragma once

#include "proto/order.h"
#include "server/server.h"

struct agent {
    struct roster *roster;
    char *name;
    uint64_t token, enrolled_by;
    json_t *report; /* the health in its last heartbeat; NULL before the first */
    int64_t seen_ns;
    bool is_connected, is_unsaved;

    /* The heartbeat that is being held, if any. The timer answers it. */
    struct request *poll;
    struct event *poll_timer;
};

struct order {
    json_t *terms;            /* as it was placed, with "id", "created_ns" and perhaps "ends_ns" */
    json_t *progress;         /* {AGENT: {"state", "error"}} */
    json_t *snapshots;        /* for a flight recorder, {AGENT: the time of its latest} */
    json_t *unsaved_progress; /* the part of `progress` that the catalog lacks */
    bool is_unsaved;
};

/* One project's part of the fleet. */
struct roster {
    struct fleet *fleet;
    struct project project;
    ARRAY(struct agent *) agents;
    struct map agents_by_token;
    ARRAY(struct order *) orders; /* oldest first */
};

struct fleet *fleet_new(struct server *);
void fleet_free(struct fleet *);

/* Takes in what other servers have saved, within a transaction or in one of its own. */
void fleet_read_changes(struct fleet *);
int fleet_catch_up(struct fleet *, struct error *);

/* Saves reports and progress now. In a cluster it catches up too, so agents and orders may go. */
void fleet_save(struct fleet *);

/* In a cluster, no other server changes the fleet between these two. */
int fleet_begin_change(struct fleet *, struct error *);
void fleet_end_change(struct fleet *);

struct roster *fleet_roster(struct fleet *, const char *project);

/* Or NULL. */
struct agent *roster_agent(const struct roster *, const char *name);
struct order *roster_order(const struct roster *, const char *id);

/* These are durable on return. Reports and progress are saved every few seconds. */
int roster_enrol(struct roster *, const char *name, uint64_t token, uint64_t enrolled_by,
                 struct error *);
int roster_forget(struct agent *, struct error *);
int roster_end_order(struct roster *, struct order *, struct error *);

/* Takes the terms and the progress, and tells the agents. */
struct order *roster_add_order(struct roster *, json_t *terms, json_t *progress, struct error *);

bool order_is_active(const struct order *);

/* Returns 1 if the selector, which may be NULL, picks the agent; 0; or -1. The agent may be NULL.
 */
int agent_is_selected(const struct agent *, const char *selector, struct error *);

/* Takes in what an agent says of its orders: {ID: {"state", "error"}}. */
void agent_note_progress(struct agent *, json_t *progress);

/* Its connection ended while a heartbeat was being held. */
void agent_note_hang_up(struct agent *);

/* The terms of the orders that it should be working on. The caller owns them. */
json_t *agent_orders(const struct agent *);
