/*
 * A cluster's servers and their claims to work, as rows of the catalog. These calls are within a
 * transaction, and for PostgreSQL alone.
 *
 * A server is alive while its connection holds an advisory lock. Once that is gone any other may
 * strike it off, and nothing that it had begun can be recorded after that.
 */
#pragma once

#include "store/catalog.h"

/* A segment's number is its writer's, followed by this many bits that the writer counts up. */
#define SERIAL_BITS 36

/* Returns this server's new number. If the connection then falls silent, the database ends it. */
int64_t catalog_join(struct catalog *, const char *name);

/* From now on the catalog acts for this server. A single server is 0. */
void catalog_act_for(struct catalog *, int64_t server);

/* What a server asks several times a second. */
struct pulse {
    int64_t live_servers, dead_servers;
    bool is_member;
    int64_t revoked_tokens;
    bool has_garbage;
    int64_t horizon; /* every transaction before this one has ended */
};

struct pulse catalog_take_pulse(struct catalog *);

/* Frees what dead servers held. Returns their names, which the caller owns. */
json_t *catalog_strike_off_dead(struct catalog *);

/* Promises that none of this server's jobs reads from a snapshot older than that. */
void catalog_set_horizon(struct catalog *, int64_t horizon);

/* A number that changes when the trace's row does. */
int64_t catalog_stamp_of_trace(struct catalog *, uint64_t id);

/* No other server's frames are recorded for the trace from now on. It needs a turn to itself. */
void catalog_hold_trace(struct catalog *, uint64_t id);

/* Keeps other servers from writing, across transactions; or lets them again. */
void catalog_keep_turn(struct catalog *, bool is_kept);

/* Claims are on numbers of these kinds. A job's tag names all of its claims, and what it stores. */
#define CLAIM_TRACE "trace"
#define CLAIM_FILE "file"
#define CLAIM_SEGMENT "segment"
#define CLAIM_DUTY "duty"

enum duty { DUTY_RETENTION, DUTY_COLLECTION };

/* Returns those of the subjects that no other job had claimed. The caller owns them. */
json_t *catalog_claim(struct catalog *, uint64_t tag, const char *kind, const json_t *subjects);
bool catalog_claim_duty(struct catalog *, uint64_t tag, enum duty);

/* Ends a job's claims. If it has lost them, this ends the transaction too, and fails. */
int catalog_redeem_claims(struct catalog *, uint64_t tag, struct error *);

/* Ends this server's claims, but for those of a list of tags. */
void catalog_release_claims(struct catalog *, const json_t *kept_tags);

/* Appends what is stored under a name, if anything is. */
bool catalog_get_secret(struct catalog *, const char *name, struct buffer *);
/* Does nothing if the name is taken. */
void catalog_offer_secret(struct catalog *, const char *name, struct span);
