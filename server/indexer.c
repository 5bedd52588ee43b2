#include "server/indexer.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/pipeline.h"
#include "proto/trace_id.h"
#include "server/cluster/cluster.h"
#include "server/janitor.h"
#include "server/jobs/pool.h"

/* Queries decode a live trace's tail for themselves. These bound how much of that there is. */
enum { TAIL_MAX_BYTES = 16 << 20, TAIL_MAX_MS = 15000 };

/*
 * A query of a whole fleet decodes all of them, on every core. Past this much the oldest go early,
 * a share at a time, so that the sum stays level. One that is very young is not worth its overhead.
 */
enum { TAIL_BYTES_PER_CORE = 88 << 20, SHARES_OF_TAILS = 4, TAIL_MIN_MS = 2000 };

/* Two at a time, so that a small upload does not wait for a large one. */
enum { MAX_BATCHES = 2, BATCH_MAX_BYTES = 256 << 20, BATCH_MAX_TRACES = 2048 };

/* Indexing that nobody waits for gives way to queries, until it is so far behind as to slow them.
 */
enum { LEISURELY_NICENESS = 8 };

enum { MAX_KILLS = 3, CLAIM_RETRY_MS = 200 };

struct task {
    uint64_t trace, bytes;
    uint64_t number;        /* in the order of arrival */
    struct project project; /* "" until it is needed */
    int64_t due_ms;         /* INT64_MAX while there is nothing new */
    bool is_urgent;
    bool is_suspect; /* it was in a batch that failed, so it goes alone */
    int kills;
    int64_t retry_ms;
    struct batch *batch;
};

struct batch {
    struct indexer *indexer;
    struct job *job;
    struct table_tag tag;
    ARRAY(struct task *) tasks;
};

struct indexer {
    struct server *server;
    ARRAY(struct task *) tasks; /* those that are due soonest first, as of the last batch */
    struct map by_trace;
    uint64_t next_number;
    struct batch batches[MAX_BATCHES];
    struct event *timer;
    uint64_t waiting_bytes, most_waiting_bytes; /* of all tasks together */
};

void indexer_note(struct indexer *indexer, uint64_t trace, uint64_t new_bytes, bool is_urgent)
{
    struct task *task = map_get(&indexer->by_trace, trace);

    if (!task) {
        task = *array_push(&indexer->tasks) = allocate(1, sizeof *task);
        *task = (struct task){trace, .number = indexer->next_number++, .due_ms = INT64_MAX};
        map_put(&indexer->by_trace, trace, task);
    }
    task->bytes += new_bytes;
    task->is_urgent = is_urgent;
    indexer->waiting_bytes += new_bytes;
    int64_t due_ms =
        clock_steady_ms() + (is_urgent || task->bytes >= TAIL_MAX_BYTES ? 0 : TAIL_MAX_MS);

    if (due_ms < task->due_ms || indexer->waiting_bytes > indexer->most_waiting_bytes)
        event_active(indexer->timer, 0, 0);
    task->due_ms = MIN(task->due_ms, due_ms);
}

static void take_up(struct indexer *indexer, bool only_dropped)
{
    struct catalog *catalog = indexer->server->store->catalog;
    struct error err;
    size_t index;
    json_t *id;

    catalog_begin(catalog, TO_READ);
    json_t *ids = catalog_list_unindexed(catalog, only_dropped);

    if (catalog_end(catalog, &err))
        log_error("finding what to index", &err);
    json_array_foreach (ids, index, id)
        if (!only_dropped || !map_get(&indexer->by_trace, json_integer_value(id)))
            indexer_note(indexer, json_integer_value(id), 0, true);
    json_decref(ids);
}

size_t indexer_backlog(const struct indexer *indexer)
{
    int64_t now = clock_steady_ms();
    size_t count = 0;

    array_each (task, &indexer->tasks)
        count += (*task)->batch || (*task)->due_ms <= now;
    return count;
}

void indexer_catch_up(struct indexer *indexer)
{
    take_up(indexer, false);
}

void indexer_redo(struct indexer *indexer)
{
    take_up(indexer, true);
}

static void drop_finished_tasks(struct indexer *indexer)
{
    size_t kept = 0;

    map_clear(&indexer->by_trace, nullptr);
    array_each (task, &indexer->tasks) {
        if ((*task)->batch || (*task)->due_ms < INT64_MAX) {
            map_put(&indexer->by_trace, (*task)->trace, *task);
            indexer->tasks.items[kept++] = *task;
        } else {
            indexer->waiting_bytes -= (*task)->bytes;
            free(*task);
        }
    }
    indexer->tasks.count = kept;
}

static void retry_later(struct task *task)
{
    task->retry_ms = timer_back_off(task->retry_ms);
    task->due_ms = clock_steady_ms() + task->retry_ms;
}

/* A failure of the disk or of the machine is not the trace's fault, and it is tried again. */
static void handle_failure(struct batch *batch, struct task *task, const struct error *err)
{
    struct catalog *catalog = batch->indexer->server->store->catalog;
    bool is_passing = err->code == E_IO || err->code == E_NO_SPACE ||
                      (err->code == E_UNAVAILABLE && ++task->kills < MAX_KILLS);
    struct error unrecorded;

    if (!is_passing && batch->tasks.count > 1) {
        task->is_suspect = true;
        task->due_ms = 0;
        return;
    }
    struct error cause = *err;

    error_prefix(&cause, "trace " TRACE_ID_FORMAT, task->trace);
    log_error("indexing", &cause);
    retry_later(task);
    if (is_passing)
        return;
    catalog_begin(catalog, TO_WRITE);
    catalog_fail_trace(catalog, task->trace, err);
    if (catalog_end(catalog, &unrecorded) == 0)
        task->due_ms = INT64_MAX;
}

static void on_batch_end(void *context, json_t *result, const struct error *err)
{
    struct batch *batch = context;
    struct server *server = batch->indexer->server;
    struct error failure;
    bool failed = janitor_publish(server->janitor, &batch->tag, result, err, &failure);

    batch->job = nullptr;
    array_each (task, &batch->tasks) {
        (*task)->batch = nullptr;
        if (failed)
            handle_failure(batch, *task, &failure);
        else
            (*task)->is_suspect = false;
        server_announce_change(server, (*task)->trace);
    }
    batch->tasks.count = 0;
    drop_finished_tasks(batch->indexer);
    indexer_redo(batch->indexer); /* symbols may have come while it ran */
    event_active(batch->indexer->timer, 0, 0);
}

/* Asks the catalog the first time. If that fails, the task has to wait. */
static bool has_project(struct indexer *indexer, struct task *task)
{
    struct catalog *catalog = indexer->server->store->catalog;
    struct error err;

    if (*task->project.name)
        return true;
    catalog_begin(catalog, TO_READ);
    task->project = catalog_project_of_trace(catalog, task->trace);
    if (catalog_end(catalog, &err) == 0)
        return true;
    log_error("finding a trace's project", &err);
    retry_later(task);
    return false;
}

static bool can_join(const struct batch *batch, const struct task *task)
{
    return !task->is_suspect &&
           strcmp(task->project.name, batch->tasks.items[0]->project.name) == 0;
}

static int soonest_first(const void *a, const void *b)
{
    const struct task *left = *(struct task *const *)a, *right = *(struct task *const *)b;

    return COMPARE(left->due_ms, right->due_ms) ?: COMPARE(left->number, right->number);
}

static bool is_ripe(const struct indexer *indexer, const struct task *task, int64_t now)
{
    return task->due_ms <= now ||
           (indexer->waiting_bytes > indexer->most_waiting_bytes && !task->retry_ms &&
            task->due_ms <= now + TAIL_MAX_MS - TAIL_MIN_MS);
}

/*
 * The first task that is ripe takes later ones of its project along, so that they share files:
 * those that are due too, and unless someone is waiting for it, others up to a share.
 */
static void fill_batch(struct indexer *indexer, struct batch *batch, int64_t now)
{
    uint64_t bytes = 0, share_bytes = indexer->most_waiting_bytes / SHARES_OF_TAILS;
    int64_t horizon = now;

    array_sort(&indexer->tasks, soonest_first);
    array_each (each, &indexer->tasks) {
        struct task *task = *each;
        bool is_first = !batch->tasks.count;
        bool fits = task->due_ms <= horizon &&
                    bytes + task->bytes <= (task->due_ms <= now ? BATCH_MAX_BYTES : share_bytes);

        if (task->batch || !(is_first ? is_ripe(indexer, task, now) : fits) ||
            !has_project(indexer, task) || (!is_first && !can_join(batch, task)))
            continue;
        horizon = is_first && !task->is_urgent ? now + TAIL_MAX_MS : horizon;
        *array_push(&batch->tasks) = task;
        bytes += task->bytes;
        indexer->waiting_bytes -= task->bytes;
        task->batch = batch;
        task->bytes = 0;
        task->due_ms = INT64_MAX;
        if (task->is_suspect || batch->tasks.count == BATCH_MAX_TRACES)
            break;
    }
}

/* Leaves in the batch, and in the list of its ids, the traces that no other server is indexing. */
static void claim_batch(struct indexer *indexer, struct batch *batch, json_t *ids)
{
    struct map granted = {};
    struct error err;
    size_t kept = 0;

    if (cluster_claim(indexer->server->cluster, batch->tag.number, CLAIM_TRACE, ids, &err))
        log_error("claiming traces to index", &err);
    for (size_t i = 0; i < json_array_size(ids); i++)
        map_put(&granted, json_integer_value(json_array_get(ids, i)), batch);
    array_each (task, &batch->tasks) {
        if (((*task)->batch = map_get(&granted, (*task)->trace)))
            batch->tasks.items[kept++] = *task;
        else
            (*task)->due_ms = clock_steady_ms() + CLAIM_RETRY_MS;
    }
    batch->tasks.count = kept;
    map_clear(&granted, nullptr);
}

static int niceness_of(const struct indexer *indexer, const struct batch *batch)
{
    bool is_behind = indexer->waiting_bytes > 2 * indexer->most_waiting_bytes;

    return is_behind || batch->tasks.items[0]->is_urgent ? 0 : LEISURELY_NICENESS;
}

static void start_batch(struct indexer *indexer, struct batch *batch)
{
    static const struct job_handler handler = {.on_end = on_batch_end};
    json_t *ids = json_array();

    array_each (task, &batch->tasks)
        json_array_append_new(ids, json_integer((json_int_t)(*task)->trace));
    batch->indexer = indexer;
    batch->tag = table_tag_new();
    claim_batch(indexer, batch, ids);
    if (batch->tasks.count)
        batch->job = job_start(indexer->server->pool, JOB_BACKGROUND,
                               json_pack("{ss si ss ss sO}", "job", "index", "niceness",
                                         niceness_of(indexer, batch), "project",
                                         batch->tasks.items[0]->project.name, "tag",
                                         batch->tag.text, "traces", ids),
                               &handler, batch);
    json_decref(ids);
}

static void on_timer(int fd, short what, void *context)
{
    struct indexer *indexer = context;
    int64_t now = clock_steady_ms(), next_ms = INT64_MAX;

    for (struct batch *batch = indexer->batches; batch < indexer->batches + MAX_BATCHES; batch++) {
        if (!batch->job)
            fill_batch(indexer, batch, now);
        if (!batch->job && batch->tasks.count)
            start_batch(indexer, batch);
    }
    array_each (task, &indexer->tasks)
        if ((*task)->due_ms > now)
            next_ms = MIN(next_ms, (*task)->due_ms);
    if (next_ms < INT64_MAX)
        timer_start(indexer->timer, next_ms - now);
}

struct indexer *indexer_new(struct server *server)
{
    struct indexer *indexer = allocate(1, sizeof *indexer);

    indexer->server = server;
    indexer->most_waiting_bytes = (uint64_t)pipeline_core_count() * TAIL_BYTES_PER_CORE;
    indexer->timer = allocated(evtimer_new(server->events, on_timer, indexer));
    indexer_catch_up(indexer);
    return indexer;
}

void indexer_free(struct indexer *indexer)
{
    if (!indexer)
        return;
    for (size_t i = 0; i < MAX_BATCHES; i++) {
        job_cancel(indexer->batches[i].job);
        free(indexer->batches[i].tasks.items);
    }
    map_clear(&indexer->by_trace, free);
    free(indexer->tasks.items);
    event_free(indexer->timer);
    free(indexer);
}
