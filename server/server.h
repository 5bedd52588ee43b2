/* The front process: it owns the sockets, the secrets, the journal and the catalog. */
#pragma once

#include <sys/queue.h>

#include "base/timer.h"
#include "store/store.h"

/* Someone who wants to know when a trace changes. The callback must not end any watch. */
struct watch {
    uint64_t trace;
    void (*on_change)(struct watch *);
    LIST_ENTRY(watch) link;
};

struct server {
    struct event_base *events;
    struct store *store;
    struct identity *identity;
    struct pool *pool;
    struct indexer *indexer;
    struct janitor *janitor;
    struct ingest *ingest;
    struct fleet *fleet;
    LIST_HEAD(, downlink) downlinks;
    LIST_HEAD(, lease) leases;
    LIST_HEAD(, watch) watches;
};

static inline void server_announce_change(struct server *server, uint64_t trace)
{
    struct watch *watch;

    LIST_FOREACH (watch, &server->watches, link)
        if (watch->trace == trace)
            watch->on_change(watch);
}
