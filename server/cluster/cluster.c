#include "server/cluster/cluster.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "server/access/access.h"
#include "server/cluster/upkeep.h"
#include "server/fleet/fleet.h"
#include "server/http/http.h"
#include "server/indexer.h"
#include "server/janitor.h"
#include "server/jobs/pool.h"

enum { PULSE_MS = 100, PULSES_PER_ROUND = 20 };

struct cluster {
    struct server *server;
    struct upkeep *upkeep;
    struct event *timer;
    struct pulse pulse;
    unsigned pulse_count;

    json_t *tags; /* of the jobs whose claims stand */
    bool has_leftover_claims;

    /* The jobs from this number on started after that horizon was seen. */
    uint64_t first_aware_job;
    int64_t horizon;
};

static struct catalog *catalog_of(const struct cluster *cluster)
{
    return cluster->server->store->catalog;
}

/* It has a new number each time, so what it held or claimed before is not its own any more. */
static int join(struct cluster *cluster, struct error *err)
{
    struct catalog *catalog = catalog_of(cluster);
    char host[HOST_NAME_MAX + 1] = "";

    gethostname(host, sizeof host - 1);
    char *name = string_format("%s (%s)", host, http_address(cluster->server->http));

    catalog_begin(catalog, TO_WRITE_DURABLY);
    int64_t number = catalog_join(catalog, name);

    free(name);
    if (catalog_end(catalog, err))
        return -1;
    catalog_act_for(catalog, cluster->server->store->server = number);
    log_info("joined the cluster as server %" PRId64, number);
    return 0;
}

/* Whoever does so takes over their indexing and merging. */
static int strike_off_dead(struct cluster *cluster, struct error *err)
{
    struct server *server = cluster->server;
    size_t index;
    json_t *name;

    catalog_begin(catalog_of(cluster), TO_WRITE_DURABLY);
    json_t *names = catalog_strike_off_dead(catalog_of(cluster));
    int status = catalog_end(catalog_of(cluster), err);

    json_array_foreach (names, index, name)
        if (!status)
            log_info("%s has left the cluster", json_string_value(name));
    if (json_array_size(names)) {
        indexer_catch_up(server->indexer);
        janitor_wake(server->janitor, false);
        cluster_suspect_orphans(cluster);
    }
    json_decref(names);
    return status;
}

static void release_leftovers(struct cluster *cluster)
{
    struct error err;

    catalog_begin(catalog_of(cluster), TO_WRITE_OWN);
    catalog_release_claims(catalog_of(cluster), cluster->tags);
    if ((cluster->has_leftover_claims = catalog_end(catalog_of(cluster), &err)))
        log_error("releasing a job's claims", &err);
}

/* Garbage is removed once every server's horizon has passed it. */
static int advance_horizon(struct cluster *cluster, struct error *err)
{
    struct pool *pool = cluster->server->pool;

    if (pool_oldest_number(pool) < cluster->first_aware_job)
        return 0;
    catalog_begin(catalog_of(cluster), TO_WRITE_OWN);
    catalog_set_horizon(catalog_of(cluster), cluster->horizon);
    cluster->horizon = cluster->pulse.horizon;
    cluster->first_aware_job = pool_next_number(pool);
    return catalog_end(catalog_of(cluster), err);
}

/* Within a transaction. A request that waits for a trace may wait for another server's work. */
static void look_at_watches(struct cluster *cluster)
{
    struct watch *watch;

    LIST_FOREACH (watch, &cluster->server->watches, link) {
        int64_t stamp =
            watch->trace ? catalog_stamp_of_trace(catalog_of(cluster), watch->trace) : 0;

        if (stamp && stamp != watch->stamp) {
            watch->stamp = stamp;
            watch->on_change(watch);
        }
    }
}

static int take_pulse(struct cluster *cluster, struct error *err)
{
    struct server *server = cluster->server;
    struct catalog *catalog = catalog_of(cluster);

    catalog_begin(catalog, TO_READ);
    struct pulse pulse = catalog_take_pulse(catalog);

    if (pulse.revoked_tokens != cluster->pulse.revoked_tokens)
        access_end_revoked_leases(server);
    look_at_watches(cluster);
    fleet_read_changes(server->fleet);
    if (catalog_end(catalog, err))
        return -1;
    cluster->pulse = pulse;
    if ((!pulse.is_member && join(cluster, err)) ||
        (pulse.dead_servers && strike_off_dead(cluster, err)))
        return -1;
    if (cluster->has_leftover_claims)
        release_leftovers(cluster);
    if (++cluster->pulse_count % PULSES_PER_ROUND)
        return 0;
    indexer_redo(server->indexer); /* for `tracewelld reindex` */
    return pulse.has_garbage ? advance_horizon(cluster, err) : 0;
}

static void on_timer(int fd, short what, void *context)
{
    struct cluster *cluster = context;
    struct error err;

    if (take_pulse(cluster, &err))
        log_error("keeping in touch with the cluster", &err);
    timer_start(cluster->timer, PULSE_MS);
}

struct cluster *cluster_new(struct server *server, struct error *err)
{
    struct cluster *cluster = allocate(1, sizeof *cluster);

    *cluster = (struct cluster){server, upkeep_new(server),
                                allocated(evtimer_new(server->events, on_timer, cluster)),
                                .tags = json_array()};
    timer_start(cluster->timer, 0);
    if (join(cluster, err) == 0)
        return cluster;
    cluster_free(cluster);
    return nullptr;
}

void cluster_free(struct cluster *cluster)
{
    if (!cluster)
        return;
    upkeep_free(cluster->upkeep);
    event_free(cluster->timer);
    json_decref(cluster->tags);
    free(cluster);
}

int64_t cluster_size(const struct cluster *cluster)
{
    return cluster ? MAX(cluster->pulse.live_servers, 1) : 1;
}

void cluster_expect_claims(struct cluster *cluster, uint64_t tag)
{
    json_array_append_new(cluster->tags, json_integer((json_int_t)tag));
}

int cluster_claim(struct cluster *cluster, uint64_t tag, const char *kind, json_t *subjects,
                  struct error *err)
{
    if (!cluster)
        return 0;
    catalog_begin(catalog_of(cluster), TO_WRITE_OWN);
    json_t *granted = catalog_claim(catalog_of(cluster), tag, kind, subjects);
    int status = catalog_end(catalog_of(cluster), err);

    json_array_clear(subjects);
    if (!status && json_array_size(granted)) {
        json_array_extend(subjects, granted);
        cluster_expect_claims(cluster, tag);
    }
    cluster->has_leftover_claims |= status; /* the commit may have taken place */
    json_decref(granted);
    return status;
}

void cluster_release(struct cluster *cluster, uint64_t tag)
{
    for (size_t i = 0; cluster && i < json_array_size(cluster->tags); i++) {
        if ((uint64_t)json_integer_value(json_array_get(cluster->tags, i)) == tag) {
            json_array_remove(cluster->tags, i);
            release_leftovers(cluster);
        }
    }
}

void cluster_suspect_orphans(struct cluster *cluster)
{
    if (cluster)
        upkeep_suspect_orphans(cluster->upkeep);
}
