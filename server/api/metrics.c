/* GET /metrics, in Prometheus's text format. docs/operations.md lists them. */
#include "server/api/routes.h"

#include <inttypes.h>

#include "server/access/identity.h"
#include "server/account.h"
#include "server/indexer.h"
#include "server/jobs/pool.h"

/* A name that ends in _total is a counter's. */
static void put_heading(struct buffer *out, const char *name, const char *help)
{
    put_format(out, "# HELP tracewell_%s %s\n# TYPE tracewell_%s %s\n", name, help, name,
               strstr(name, "_total") ? "counter" : "gauge");
}

static void put_server(struct buffer *out, const struct server *server, int64_t size_bytes)
{
    const struct counters *counters = &server->counters;
    int64_t free_bytes = storage_free_bytes(&server->store->storage);
    struct pool_load load = pool_load(server->pool);
    // clang-format off
    const struct {
        const char *name;
        double value;
        const char *help;
    } metrics[] = {
        {"accepting",             free_bytes >= server->settings->min_free_bytes, "1 unless the disk is nearly full."},
        {"disk_free_bytes",       free_bytes,                           "Room on the data directory's disk."},
        {"store_bytes",           size_bytes,                           "What the data directory takes."},
        {"http_connections",      http_counts(server->http)->connections, "Open connections of API clients."},
        {"sender_connections",    server->downlink_count,               "Open connections that carry frames."},
        {"frames_total",          counters->frames,                     "Frames added to the journal."},
        {"commits_total",         counters->commits,                    "Batches of frames that were due to be synced."},
        {"failed_commits_total",  counters->failed_commits,             "Batches that could not be stored."},
        {"commit_seconds_total",  counters->commit_ms / 1000.0,         "Time from a batch's start to its acknowledgement."},
        {"room_refusals_total",   counters->refused_for_room,           "Senders refused for a full disk or a quota."},
        {"expired_traces_total",  counters->expired_traces,             "Traces deleted for their age or for room."},
        {"index_backlog",         indexer_backlog(server->indexer),     "Traces that are being indexed, or are due."},
        {"running_jobs",          load.running,                         "Jobs that have a worker."},
        {"waiting_jobs",          load.waiting,                         "Jobs that wait for one."},
        {"failed_workers_total",  counters->failed_workers,             "Workers that crashed or passed a limit."},
        {"certificate_expiry_timestamp_seconds", identity_expiry(server->identity), "When the certificate ends."},
    };
    // clang-format on

    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        put_heading(out, metrics[i].name, metrics[i].help);
        put_format(out, "tracewell_%s %.15g\n", metrics[i].name, metrics[i].value);
    }
    put_heading(out, "http_responses_total", "Responses, by the class of their status.");
    for (int class = 2; class <= 5; class++)
        put_format(out, "tracewell_http_responses_total{class=\"%dxx\"} %" PRId64 "\n", class,
                   http_counts(server->http)->responses[class]);
}

/* Projects' names need no escaping. */
static void put_accounts(struct buffer *out, const struct server *server)
{
    static const struct {
        const char *name;
        size_t offset;
        const char *help;
    } metrics[] = {
        {"project_bytes", offsetof(struct account, stored_bytes), "Its frames and tables."},
        {"project_quota_bytes", offsetof(struct account, limits.quota_bytes), "0 if it has none."},
        {"project_received_bytes_total", offsetof(struct account, received_bytes), "As stored."},
    };
    const struct account *account;

    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        put_heading(out, metrics[i].name, metrics[i].help);
        LIST_FOREACH (account, &server->accounts, link)
            put_format(out, "tracewell_%s{project=\"%s\"} %" PRId64 "\n", metrics[i].name,
                       account->limits.project.name,
                       *(const int64_t *)((const char *)account + metrics[i].offset));
    }
}

static int put_traces(struct buffer *out, struct catalog *catalog, struct error *err)
{
    size_t index;
    json_t *row;

    catalog_begin(catalog, TO_READ);
    json_t *counts = catalog_count_traces(catalog);

    put_heading(out, "traces", "Traces, by project and state.");
    json_array_foreach (counts, index, row)
        put_format(out, "tracewell_traces{project=\"%s\",state=\"%s\"} %" PRId64 "\n",
                   json_string_at(row, "project"), json_string_at(row, "state"),
                   json_integer_at(row, "count"));
    json_decref(counts);
    return catalog_end(catalog, err);
}

int report_metrics(struct request *request, struct error *err)
{
    struct server *server = request->server;
    struct buffer out = {};
    int64_t size_bytes;
    bool failed =
        accounts_measure(server, &size_bytes, err) || put_traces(&out, server->store->catalog, err);

    if (!failed) {
        put_accounts(&out, server);
        put_server(&out, server, size_bytes);
        exchange_send(request->exchange, 200, "text/plain; version=0.0.4; charset=utf-8", nullptr,
                      buffer_span(&out));
    }
    buffer_free(&out);
    return failed ? -1 : 0;
}
