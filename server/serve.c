/* The front process from its start to its stop. */
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "server/access/identity.h"
#include "server/account.h"
#include "server/api/routes.h"
#include "server/cluster/cluster.h"
#include "server/cluster/secrets.h"
#include "server/commands.h"
#include "server/fleet/fleet.h"
#include "server/indexer.h"
#include "server/ingest/downlink.h"
#include "server/ingest/ingest.h"
#include "server/janitor.h"
#include "server/jobs/pool.h"
#include "server/retention.h"

enum { GRACE_MS = 10000, DRAIN_POLL_MS = 5, RENEWAL_SECONDS = 3600 };

/* Connections must leave descriptors for workers and files. */
enum { RESERVED_DESCRIPTORS = 128 };

static void on_renewal(int signal, short what, void *context)
{
    struct server *server = context;
    struct error err;

    if (identity_renew(server->identity, server->settings, &err))
        log_error("the old certificate stays in use", &err);
    else if (what & EV_SIGNAL)
        log_info("renewed the certificate");
}

static void on_stop(int signal, short what, void *context)
{
    event_base_loopbreak(((struct server *)context)->events);
}

static bool is_busy(const struct server *server)
{
    struct pool_load load = pool_load(server->pool);

    return load.progressing || load.waiting || !ingest_is_idle(server->ingest) ||
           http_has_unsent(server->http);
}

/* Lets requests finish, and senders have their acknowledgements. A second signal cuts it short. */
static void drain(struct server *server)
{
    int64_t deadline_ms = clock_steady_ms() + GRACE_MS;

    server->is_stopping = true;
    http_stop_listening(server->http);
    for (int calm = 0; calm < 2 && clock_steady_ms() < deadline_ms;) {
        event_base_loopexit(server->events, &(struct timeval){.tv_usec = 1000 * DRAIN_POLL_MS});
        event_base_dispatch(server->events);
        if (event_base_got_break(server->events))
            break;
        calm = is_busy(server) ? 0 : calm + 1;
    }
}

static void run(struct server *server)
{
    struct event *signals[] = {
        allocated(evsignal_new(server->events, SIGHUP, on_renewal, server)),
        allocated(evsignal_new(server->events, SIGTERM, on_stop, server)),
        allocated(evsignal_new(server->events, SIGINT, on_stop, server)),
    };

    for (size_t i = 0; i < COUNT_OF(signals); i++)
        evsignal_add(signals[i], i ? nullptr : &(struct timeval){.tv_sec = RENEWAL_SECONDS});
    server->pool = pool_new(server);
    server->janitor = janitor_new(server);
    server->indexer = indexer_new(server);
    server->ingest = ingest_new(server);
    server->fleet = fleet_new(server);
    server->retention = retention_new(server);
    log_info("listening on https://%s", http_address(server->http));
    event_base_dispatch(server->events);

    log_info("stopping");
    drain(server);
    http_free(server->http);
    downlink_close_all(server);
    retention_free(server->retention);
    fleet_free(server->fleet);
    ingest_free(server->ingest);
    indexer_free(server->indexer);
    janitor_free(server->janitor);
    cluster_free(server->cluster);
    pool_free(server->pool);
    accounts_close(server);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        event_free(signals[i]);
    event_base_loop(server->events, EVLOOP_NONBLOCK); /* a deferred callback holds its socket */
}

static struct http *start_listening(struct server *server, struct error *err)
{
    int64_t room = MAX(sysconf(_SC_OPEN_MAX) - RESERVED_DESCRIPTORS, 1);

    if (room < server->settings->max_connections)
        log_info("the limit on open files leaves room for %" PRId64 " connections", room);
    return http_listen(server->settings->address,
                       (struct http_options){server->events, &server->identity->tls, route_request,
                                             server, MIN(server->settings->max_connections, room),
                                             &server->downlink_count},
                       err);
}

/* A cluster's identity is that of the first server to start. */
static struct identity *load_identity(struct server *server, struct error *err)
{
    struct identity *own = identity_load(server->settings, err);

    if (!own || !store_is_shared(server->store))
        return own;
    identity_free(own);
    return secrets_share(server->store, err) ? nullptr : identity_load(server->settings, err);
}

int serve(const struct settings *settings, char **operands, struct error *err)
{
    struct server server = {settings, allocated(event_base_new())};

    if ((server.store = store_open(settings->store, STORE_TO_SERVE, err)) &&
        (server.identity = load_identity(&server, err)) &&
        (server.http = start_listening(&server, err))) {
        if (!store_is_shared(server.store) || (server.cluster = cluster_new(&server, err)))
            run(&server);
        else
            http_free(server.http);
    }
    event_base_free(server.events);
    identity_free(server.identity);
    store_close(server.store);
    return server.pool ? EXIT_SUCCESS : -1;
}
