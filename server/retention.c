#include "server/retention.h"

#include "base/clock.h"
#include "base/log.h"
#include "proto/trace_id.h"
#include "server/access/audit.h"
#include "server/account.h"
#include "server/cluster/cluster.h"
#include "server/ingest/ingest.h"
#include "server/janitor.h"

/* Passes take a fiftieth of the loop's time at most, or half while there is work left. */
enum { PAUSE_MS = 200, PAUSE_PER_PASS = 50, TRACES_PER_PASS = 64 };

/* A recording loses its start an epoch at a time. */
enum { EPOCHS_PER_LIMIT = 16 };
static constexpr int64_t LONGEST_EPOCH_NS = 3600 * NS_PER_S;

struct retention {
    struct server *server;
    struct event *timer;
    int64_t epoch_ns, received_before_epoch;
    int64_t claimed_as; /* the number that this server had when it went on duty */
    bool has_complained;
};

/* What has to go. */
struct excess {
    int64_t before_ns, bytes;
};

/* The open segment is sealed, so that what came before the epoch can be erased on its own. */
static int advance_epoch(struct retention *retention, int64_t now, struct error *err)
{
    struct server *server = retention->server;
    const struct settings *settings = server->settings;
    int64_t length_ns = MIN(settings->max_age_ns / EPOCHS_PER_LIMIT ?: INT64_MAX, LONGEST_EPOCH_NS);
    int64_t received = server->counters.journal_bytes - retention->received_before_epoch;

    if (now - retention->epoch_ns < length_ns &&
        received * cluster_size(server->cluster) <
            (settings->max_size_bytes / EPOCHS_PER_LIMIT ?: INT64_MAX))
        return 0;
    catalog_begin(server->store->catalog, TO_WRITE);
    int64_t epoch_ns = catalog_get_epoch(server->store->catalog);

    /* Unless another server has just begun one. */
    if (!server->cluster || epoch_ns <= retention->epoch_ns)
        catalog_set_epoch(server->store->catalog, epoch_ns = now);
    if (catalog_end(server->store->catalog, err))
        return -1;
    retention->epoch_ns = epoch_ns;
    retention->received_before_epoch += received;
    if (received)
        ingest_seal(server->ingest);
    return 0;
}

static int delete_traces(struct server *server, const struct expendable *traces, size_t count,
                         struct error *err)
{
    uint64_t ids[TRACES_PER_PASS];

    for (size_t i = 0; i < count; i++)
        ids[i] = traces[i].id;
    if (ingest_delete_traces(server->ingest, ids, count, err))
        return -1;
    server->counters.expired_traces += (int64_t)count;
    for (size_t i = 0; i < count; i++)
        audit_record(server, traces[i].project.name, false,
                     json_pack("{ss ss so}", "name", "retention", "method", "DELETE", "target",
                               json_sprintf("/v1/traces/" TRACE_ID_FORMAT, ids[i])));
    return 0;
}

static int shorten_recordings(struct server *server, int64_t epoch_ns, struct error *err)
{
    catalog_begin(server->store->catalog, TO_WRITE_DURABLY);
    size_t count = catalog_expire_before(server->store->catalog, epoch_ns);

    if (catalog_end(server->store->catalog, err))
        return -1;
    log_event("the start of recordings has expired",
              json_pack("{sI so}", "traces", (json_int_t)count, "before", json_time(epoch_ns)));
    store_scrub(server->store);
    janitor_wake(server->janitor, true);
    return 0;
}

/* Deletes some of the oldest: idle traces, or else an epoch of recordings. Returns 1, 0 or -1. */
static int trim(struct server *server, struct excess excess, struct error *err)
{
    struct catalog *catalog = server->store->catalog;
    struct expendables idle = {};
    size_t count = 0;

    catalog_begin(catalog, TO_READ);
    catalog_list_expendable(catalog, TRACES_PER_PASS, &idle);
    int64_t mark_ns = catalog_oldest_mark(catalog);
    int status = catalog_end(catalog, err);

    array_each (trace, &idle) {
        if (trace->active_ns > mark_ns ||
            (trace->active_ns >= excess.before_ns && excess.bytes <= 0))
            break;
        excess.bytes -= trace->size_bytes + store_unsealed_bytes(server->store, trace->id);
        count++;
    }
    if (!status && count)
        status = delete_traces(server, idle.items, count, err) ?: 1;
    else if (!status && mark_ns < (excess.bytes > 0 ? INT64_MAX : excess.before_ns))
        status = shorten_recordings(server, mark_ns, err) ?: 1;
    free(idle.items);
    return status;
}

static bool has_quotas(const struct settings *settings)
{
    return settings->usual_limits.quota_bytes || settings->projects.count;
}

/* In a cluster, the first server to claim this work keeps it for as long as it lives. */
static bool is_on_duty(struct retention *retention)
{
    struct server *server = retention->server;
    struct error err;

    if (!server->cluster || retention->claimed_as == server->store->server)
        return true;
    json_t *duties = json_pack("[i]", DUTY_RETENTION);

    if (cluster_claim(server->cluster, cluster_new_number(server->store), CLAIM_DUTY, duties, &err))
        log_error("claiming the work of retention", &err);
    if (json_array_size(duties))
        retention->claimed_as = server->store->server;
    json_decref(duties);
    return retention->claimed_as == server->store->server;
}

/* Returns 1 if there may be more to do, 0, or -1. */
static int run_pass(struct retention *retention, struct error *err)
{
    struct server *server = retention->server;
    const struct settings *settings = server->settings;
    struct store *store = server->store;
    int64_t now = clock_now_ns(CLOCK_REALTIME), size_bytes = 0;

    store_tidy(store);
    /* The room that the last deletion frees would be counted again. */
    bool is_freeing = store->wants_seal || store->will_seal || store->wants_scrub;

    if (advance_epoch(retention, now, err) || ((settings->max_size_bytes || has_quotas(settings)) &&
                                               accounts_measure(server, &size_bytes, err)))
        return -1;
    if (!(settings->max_age_ns || settings->max_size_bytes) || !is_on_duty(retention))
        return 0;
    struct excess excess = {
        settings->max_age_ns ? now - settings->max_age_ns : INT64_MIN,
        settings->max_size_bytes && !is_freeing ? size_bytes - settings->max_size_bytes : 0};
    int status = settings->max_age_ns || excess.bytes > 0 ? trim(server, excess, err) : 0;

    if (!status && excess.bytes > 0 && !retention->has_complained)
        log_info("the store is above max-size, but the rest of it is pinned or in use");
    retention->has_complained = !status && excess.bytes > 0;
    return status;
}

static void on_timer(int fd, short what, void *context)
{
    struct retention *retention = context;
    int64_t start_ms = clock_steady_ms();
    struct error err;
    int status = run_pass(retention, &err);
    int64_t pass_ms = clock_steady_ms() - start_ms;

    if (status < 0)
        log_error("keeping to the limits of age and size", &err);
    timer_start(retention->timer, status > 0 || retention->server->store->wants_scrub
                                      ? pass_ms + PAUSE_MS / 10
                                      : MAX(PAUSE_MS, PAUSE_PER_PASS * pass_ms));
}

struct retention *retention_new(struct server *server)
{
    struct retention *retention = allocate(1, sizeof *retention);

    retention->server = server;
    retention->timer = allocated(evtimer_new(server->events, on_timer, retention));
    on_timer(-1, 0, retention);
    return retention;
}

void retention_free(struct retention *retention)
{
    if (retention)
        event_free(retention->timer);
    free(retention);
}
