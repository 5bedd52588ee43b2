#include "server/janitor.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/log.h"
#include "server/cluster/cluster.h"
#include "server/indexer.h"
#include "server/jobs/pool.h"

enum { MERGE_NICENESS = 15, PAUSE_MS = 10000, REMOVAL_RETRY_MS = 250 };

/* A file that the catalog has forgotten, but that jobs which started before then may still read. */
struct garbage {
    char *name;
    uint64_t first_unaware_job;
};

struct janitor {
    struct server *server;
    struct event *work, *removal;
    ARRAY(struct garbage) garbage;
    struct job *merge;
    struct table_tag merge_tag;
    int64_t retry_ms;
};

struct table_tag table_tag_new()
{
    struct table_tag tag;

    arc4random_buf(&tag.number, sizeof tag.number);
    snprintf(tag.text, sizeof tag.text, "%016" PRIx64, tag.number);
    return tag;
}

static bool remove_file(struct janitor *janitor, const char *name)
{
    struct error err;

    if (storage_remove(&janitor->server->store->storage, name, &err) == 0)
        return true;
    log_error("removing a table", &err);
    return false;
}

struct sweep {
    struct janitor *janitor;
    const char *tag;
};

static void remove_if_unpublished(void *context, const char *name)
{
    struct sweep *sweep = context;
    struct catalog *catalog = sweep->janitor->server->store->catalog;
    struct error err;

    if (!strstr(name, sweep->tag))
        return;
    catalog_begin(catalog, TO_READ);
    bool is_published = catalog_has_file(catalog, name);

    if (catalog_end(catalog, &err) == 0 && !is_published)
        remove_file(sweep->janitor, name);
}

static void sweep(struct janitor *janitor, const char *tag)
{
    struct error err;

    if (janitor->server->cluster)
        cluster_suspect_orphans(janitor->server->cluster);
    else if (storage_list(&janitor->server->store->storage, TABLES_FOLDER, remove_if_unpublished,
                          &(struct sweep){janitor, tag}, &err))
        log_error("looking for unpublished tables", &err);
}

static void on_removal(int fd, short what, void *context)
{
    struct janitor *janitor = context;
    size_t kept = 0;

    array_each (garbage, &janitor->garbage) {
        if (garbage->first_unaware_job > pool_oldest_number(janitor->server->pool) ||
            !remove_file(janitor, garbage->name))
            janitor->garbage.items[kept++] = *garbage;
        else
            free(garbage->name);
    }
    if ((janitor->garbage.count = kept))
        timer_start(janitor->removal, REMOVAL_RETRY_MS);
}

/* Ends a transaction that may have left files without use. */
static int commit(struct janitor *janitor, struct error *err)
{
    struct catalog *catalog = janitor->server->store->catalog;
    json_t *names = catalog_take_unused_files(catalog), *name;
    size_t index;

    if (janitor->server->cluster) {
        json_array_foreach (names, index, name)
            catalog_add_garbage(catalog, json_string_value(name));
        json_array_clear(names);
    }
    int status = catalog_end(catalog, err);

    json_array_foreach (names, index, name)
        if (!status)
            *array_push(&janitor->garbage) = (struct garbage){
                string_copy(json_string_value(name)), pool_next_number(janitor->server->pool)};
    json_decref(names);
    on_removal(-1, 0, janitor);
    return status;
}

static int publish(struct janitor *janitor, const struct table_tag *tag, json_t *outcome,
                   struct error *err)
{
    struct catalog *catalog = janitor->server->store->catalog;

    catalog_begin(catalog, TO_WRITE);
    if (janitor->server->cluster && catalog_redeem_claims(catalog, tag->number, err))
        return -1;
    catalog_publish(catalog, outcome);
    return commit(janitor, err);
}

int janitor_publish(struct janitor *janitor, const struct table_tag *tag, json_t *result,
                    const struct error *job_error, struct error *err)
{
    if (job_error)
        *err = *job_error;
    int status = job_error ? -1 : publish(janitor, tag, json_object_get(result, "outcome"), err);

    cluster_release(janitor->server->cluster, tag->number);
    janitor_wake(janitor, false);
    if (status)
        sweep(janitor, tag->text);
    return status;
}

void janitor_repair(struct janitor *janitor, json_t *result)
{
    struct catalog *catalog = janitor->server->store->catalog;
    int64_t file = json_integer_at(result, "damaged_file");
    struct error err;

    if (!file)
        return;
    json_to_error(json_object_get(result, "error"), &err);
    log_error("reading a table", &err);
    catalog_begin(catalog, TO_WRITE);
    catalog_discard_file(catalog, file);
    if (commit(janitor, &err))
        log_error("discarding a damaged table", &err);
    indexer_catch_up(janitor->server->indexer);
}

static void retry_later(struct janitor *janitor, const char *what, const struct error *err)
{
    log_error(what, err);
    timer_start(janitor->work, janitor->retry_ms = timer_back_off(janitor->retry_ms));
}

static void on_merge_end(void *context, json_t *result, const struct error *job_error)
{
    struct janitor *janitor = context;
    struct error err;

    janitor->merge = nullptr;
    janitor_repair(janitor, result);
    if (janitor_publish(janitor, &janitor->merge_tag, result, job_error, &err))
        retry_later(janitor, "merging tables", &err);
    else
        janitor_wake(janitor, true);
}

static void on_work(int fd, short what, void *context)
{
    static const struct job_handler handler = {.on_end = on_merge_end};
    struct janitor *janitor = context;
    struct catalog *catalog = janitor->server->store->catalog;
    struct project project;
    struct error err;

    catalog_begin(catalog, TO_WRITE);
    json_t *files = janitor->merge ? nullptr : catalog_choose_merge(catalog, &project);

    struct table_tag tag = table_tag_new();

    if (commit(janitor, &err) ||
        (files && cluster_claim(janitor->server->cluster, tag.number, CLAIM_FILE, files, &err))) {
        retry_later(janitor, "choosing tables to merge", &err);
    } else if (!json_array_size(files)) {
        janitor->retry_ms = 0;
    } else {
        janitor->merge_tag = tag;
        janitor->merge = job_start(janitor->server->pool, JOB_BACKGROUND,
                                   json_pack("{ss si ss ss sO}", "job", "merge", "niceness",
                                             MERGE_NICENESS, "project", project.name, "tag",
                                             janitor->merge_tag.text, "files", files),
                                   &handler, janitor);
    }
    json_decref(files);
}

void janitor_wake(struct janitor *janitor, bool at_once)
{
    if (at_once)
        event_active(janitor->work, EV_TIMEOUT, 0);
    else if (!evtimer_pending(janitor->work, nullptr))
        timer_start(janitor->work, PAUSE_MS);
}

struct janitor *janitor_new(struct server *server)
{
    struct janitor *janitor = allocate(1, sizeof *janitor);

    janitor->server = server;
    janitor->work = allocated(evtimer_new(server->events, on_work, janitor));
    janitor->removal = allocated(evtimer_new(server->events, on_removal, janitor));
    sweep(janitor, ".parquet");
    janitor_wake(janitor, true);
    return janitor;
}

void janitor_free(struct janitor *janitor)
{
    if (!janitor)
        return;
    job_cancel(janitor->merge);
    array_each (garbage, &janitor->garbage)
        free(garbage->name);
    free(janitor->garbage.items);
    event_free(janitor->work);
    event_free(janitor->removal);
    free(janitor);
}
