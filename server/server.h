/* The front process: it owns the sockets, the secrets, the journal and the catalog. */
#pragma once

#include <sys/queue.h>

#include "base/timer.h"
#include "server/settings.h"
#include "store/store.h"

/* Someone who wants to know when a trace changes. The callback must not end any watch. */
struct watch {
    uint64_t trace;
    void (*on_change)(struct watch *);
    int64_t stamp; /* for the cluster */
    LIST_ENTRY(watch) link;
};

/* Since the start. */
struct counters {
    int64_t frames, journal_bytes, commits, failed_commits, commit_ms;
    int64_t refused_for_room, expired_traces, failed_workers;
};

struct server {
    const struct settings *settings;
    struct event_base *events;
    struct store *store;
    struct identity *identity;
    struct http *http;
    struct pool *pool;
    struct indexer *indexer;
    struct janitor *janitor;
    struct ingest *ingest;
    struct fleet *fleet;
    struct retention *retention;
    struct cluster *cluster; /* or NULL */
    LIST_HEAD(, account) accounts;
    LIST_HEAD(, downlink) downlinks;
    LIST_HEAD(, lease) leases;
    LIST_HEAD(, watch) watches;
    size_t downlink_count;
    int64_t free_bytes; /* on the disk, as last seen */
    bool is_stopping;
    struct counters counters;
};

static inline void server_announce_change(struct server *server, uint64_t trace)
{
    struct watch *watch;

    LIST_FOREACH (watch, &server->watches, link)
        if (watch->trace == trace)
            watch->on_change(watch);
}
