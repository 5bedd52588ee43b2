/*
 * The one way into the journal. It keeps each stream free of gaps and repeats, and tells senders
 * when their frames are durable.
 */
#pragma once

#include "server/server.h"

struct sender;

/* Neither may free the sender. */
struct sender_handler {
    /* The first `durable_count` frames are safe. It also means that there may be room again. */
    void (*on_commit)(void *context, uint64_t durable_count);

    /* The frames after those are lost, and the sender can do nothing more. */
    void (*on_failure)(void *context, const struct error *);
};

struct ingest *ingest_new(struct server *);
/* Every sender must have been freed. */
void ingest_free(struct ingest *);

/* Whether all that it has taken is durable. */
bool ingest_is_idle(const struct ingest *);

int ingest_delete_traces(struct ingest *, const uint64_t *ids, size_t count, struct error *);

/* Has the next commit end the open segment. */
void ingest_seal(struct ingest *);

/* It can open only its owner's traces, and its project's symbols. */
struct sender *sender_new(struct ingest *, const struct grant *, const struct sender_handler *,
                          void *context);
void sender_free(struct sender *);

/*
 * Opens the trace *id; or if that is 0, the one with the description's key, or else a new one. It
 * counts as a frame. Returns the payload of OPENED, which the caller owns, or NULL.
 */
json_t *sender_open(struct sender *, uint64_t *id, json_t *description, struct error *);

/* Takes a verified frame of any other kind. */
int sender_accept(struct sender *, const struct frame *, struct span bytes, struct error *);

/* Whether it should give no more until on_commit is called. */
bool sender_must_wait(struct sender *);

/* How many frames it has given. */
uint64_t sender_count(const struct sender *);
