#include "server/cluster/upkeep.h"

#include "base/clock.h"
#include "base/log.h"
#include "server/cluster/cluster.h"
#include "server/jobs/pool.h"

/* Looking for orphans lists the whole bucket, so that takes a hundredth of the time at most. */
enum { PAUSE_MS = 2000, TRIM_PAUSE_MS = 10000, PAUSE_PER_SEARCH = 100 };

struct upkeep {
    struct server *server;
    struct event *timer;
    struct job *job;
    uint64_t tag;
    bool suspects_orphans, is_searching;
    int64_t started_ms, next_search_ms, next_trim_ms;
};

static void on_end(void *context, json_t *result, const struct error *err)
{
    struct upkeep *upkeep = context;
    int64_t now = clock_steady_ms();

    upkeep->job = nullptr;
    cluster_release(upkeep->server->cluster, upkeep->tag);
    if (err)
        log_error("looking after the store", err);
    else if (upkeep->is_searching)
        upkeep->next_search_ms = now + PAUSE_PER_SEARCH * (now - upkeep->started_ms);
    upkeep->suspects_orphans |= err != nullptr;
    timer_start(upkeep->timer, json_is_true(json_object_get(result, "has_more")) ? 0 : PAUSE_MS);
}

static void on_timer(int fd, short what, void *context)
{
    static const struct job_handler handler = {.on_end = on_end};
    struct upkeep *upkeep = context;
    struct server *server = upkeep->server;
    int64_t now = upkeep->started_ms = clock_steady_ms();
    json_t *request =
        json_pack("{ss sI sI sI}", "job", "upkeep", "server", (json_int_t)server->store->server,
                  "tag", (json_int_t)(upkeep->tag = cluster_new_number(server->store)), "grace_ns",
                  (json_int_t)server->settings->grace_ns);

    upkeep->is_searching = upkeep->suspects_orphans && now >= upkeep->next_search_ms;
    upkeep->suspects_orphans &= !upkeep->is_searching;
    json_object_set_new(request, "finds_orphans", json_boolean(upkeep->is_searching));
    if (now >= upkeep->next_trim_ms) {
        upkeep->next_trim_ms = now + TRIM_PAUSE_MS;
        json_object_set_new(request, "cache_bytes", json_integer(server->settings->cache_bytes));
    }
    cluster_expect_claims(server->cluster, upkeep->tag);
    upkeep->job = job_start(server->pool, JOB_BACKGROUND, request, &handler, upkeep);
}

struct upkeep *upkeep_new(struct server *server)
{
    struct upkeep *upkeep = allocate(1, sizeof *upkeep);

    upkeep->server = server;
    upkeep->timer = allocated(evtimer_new(server->events, on_timer, upkeep));
    timer_start(upkeep->timer, PAUSE_MS);
    return upkeep;
}

void upkeep_free(struct upkeep *upkeep)
{
    job_cancel(upkeep->job);
    event_free(upkeep->timer);
    free(upkeep);
}

void upkeep_suspect_orphans(struct upkeep *upkeep)
{
    upkeep->suspects_orphans = true;
}
