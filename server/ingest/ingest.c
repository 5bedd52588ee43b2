/* Commits: when they start, and who is told of what when they end. */
#include "server/ingest/parts.h"

#include "base/clock.h"
#include "base/log.h"
#include "server/cluster/cluster.h"
#include "server/indexer.h"
#include "server/janitor.h"

/* A commit visits every sender, so the more there are, the further apart small commits start. */
enum { SENDERS_IN_MS = 16, LONGEST_PACE_MS = 100 };

/* A sync costs more than a busy sender's frame, so those that nobody waits for gather a while. */
enum { BUSY_BYTES = 64 << 10, GATHERED_BYTES = 1 << 20, BUSY_PACE_MS = 100 };

/* In a cluster it also costs an object, and a row of the catalog for each trace in it. */
enum { CLUSTER_SENDERS_IN_MS = 1, CLUSTER_LONGEST_PACE_MS = 500 };

/* An acknowledgement costs as much as a recorder's frames, so in a crowd each gets one a second. */
enum { CROWD_SENDERS = 100, CROWD_SILENCE_MS = 1000, CROWD_SILENCE_BYTES = 64 << 10 };

const struct error trace_has_moved = {
    E_UNAVAILABLE, "the trace has been opened on another server, or deleted there"};

static int64_t pace_of(const struct ingest *ingest)
{
    const struct store *store = ingest->server->store;
    int64_t crowd_ms =
        store_is_shared(store)
            ? MIN(ingest->sender_count / CLUSTER_SENDERS_IN_MS, CLUSTER_LONGEST_PACE_MS)
            : MIN(ingest->sender_count / SENDERS_IN_MS, LONGEST_PACE_MS);
    bool is_gathering = ingest->was_busy && !ingest->is_awaited && !store->wants_seal &&
                        store->pending.size < GATHERED_BYTES;

    return MAX(crowd_ms, is_gathering ? BUSY_PACE_MS : 0);
}

/* The commit starts once the loop has read what else is ready, and not before the last one ends. */
static void want_commit(struct ingest *ingest)
{
    const struct store *store = ingest->server->store;
    int64_t pace_ms = pace_of(ingest);

    ingest->wants_commit = true;
    if (store->is_committing)
        return;
    if (!pace_ms || store->pending.size >= PENDING_FAIR_BYTES)
        event_active(ingest->start, 0, 0);
    else if (!evtimer_pending(ingest->start, nullptr))
        timer_start(ingest->start, MAX(ingest->commit_started_ms + pace_ms - clock_steady_ms(), 0));
}

void ingest_touch(struct ingest *ingest, struct open_trace *trace)
{
    trace->changed_in_commit = ingest->next_commit;
    want_commit(ingest);
}

static void free_trace(struct open_trace *trace)
{
    LIST_REMOVE(trace, link);
    open_trace_free(trace);
}

static void fail_sender(struct sender *sender, const struct error *err)
{
    sender_detach(sender);
    sender->handler->on_failure(sender->context, err);
}

void ingest_fail_senders_of(struct ingest *ingest, uint64_t id, const struct error *err)
{
    struct sender *sender;

    LIST_FOREACH (sender, &ingest->senders, link)
        if (sender_find_trace(sender, id))
            fail_sender(sender, err);
}

static struct open_trace *trace_with_id(const struct ingest *ingest, uint64_t id)
{
    struct open_trace *trace;

    LIST_FOREACH (trace, &ingest->traces, link)
        if (trace->id == id)
            break;
    return trace;
}

static void on_start(int fd, short what, void *context)
{
    struct ingest *ingest = context;
    struct open_trace *trace;
    struct sender *sender;

    if (ingest->server->store->is_committing)
        return;
    LIST_FOREACH (sender, &ingest->senders, link)
        sender->committing_count = sender->count;
    LIST_FOREACH (trace, &ingest->traces, link) {
        trace->has_news = trace->changed_in_commit == ingest->next_commit;
        trace->will_be_closed = trace->is_closed;
    }
    ingest->was_busy = ingest->server->store->pending.size >= BUSY_BYTES;
    ingest->wants_commit = ingest->is_awaited = false;
    ingest->next_commit++;
    ingest->commit_started_ms = clock_steady_ms();
    store_start_commit(ingest->server->store);
}

static void show_connection(struct server *server, struct open_trace *trace)
{
    struct error err;

    if (trace->shows_connected == (trace->sender_count > 0))
        return;
    trace->shows_connected = trace->sender_count > 0;
    catalog_begin(server->store->catalog, TO_WRITE);
    catalog_set_connected(server->store->catalog, trace->id, trace->shows_connected);
    if (catalog_end(server->store->catalog, &err))
        log_error("recording a trace's state", &err);
}

static void spread_news(struct server *server, struct open_trace *trace)
{
    show_connection(server, trace);
    if (trace->is_symbols) {
        if (trace->will_be_closed && trace->new_bytes)
            indexer_redo(server->indexer);
    } else if (!trace->is_deleted && (trace->is_streamed || trace->will_be_closed)) {
        indexer_note(server->indexer, trace->id, trace->new_bytes,
                     trace->will_be_closed || !trace->sender_count);
        trace->new_bytes = 0;
    }
    server_announce_change(server, trace->id);
}

/* What was promised to no one is forgotten. Senders come back, and learn what is really there. */
static void forget_all(struct ingest *ingest, const struct error *err)
{
    struct sender *sender;

    log_error("frames were refused", err);
    LIST_FOREACH (sender, &ingest->senders, link)
        fail_sender(sender, err);
    for (struct open_trace *trace = LIST_FIRST(&ingest->traces), *next; trace; trace = next) {
        next = LIST_NEXT(trace, link);
        show_connection(ingest->server, trace);
        free_trace(trace);
    }
}

static bool is_due(const struct sender *sender, int64_t now_ms)
{
    return sender->is_waiting || sender->untold_bytes >= CROWD_SILENCE_BYTES ||
           (sender->committing_count > sender->told_count &&
            now_ms - sender->told_ms >= CROWD_SILENCE_MS);
}

/* A cluster's commits are far enough apart as it is. */
static void tell_senders(struct ingest *ingest)
{
    bool is_crowded = ingest->sender_count >= CROWD_SENDERS && !ingest->server->is_stopping &&
                      !store_is_shared(ingest->server->store);
    bool has_put_off = false;
    int64_t now_ms = clock_steady_ms();
    struct sender *sender;

    LIST_FOREACH (sender, &ingest->senders, link) {
        if (is_crowded && !is_due(sender, now_ms)) {
            has_put_off |= sender->committing_count > sender->told_count;
            continue;
        }
        sender->told_count = sender->committing_count;
        sender->told_ms = now_ms;
        if (sender->told_count == sender->count) {
            sender->untold_bytes = 0;
            sender->is_waiting = false;
        }
        sender->handler->on_commit(sender->context, sender->told_count);
    }
    if (has_put_off && !evtimer_pending(ingest->nudge, nullptr))
        timer_start(ingest->nudge, NUDGE_MS);
}

static void on_finish(int fd, short what, void *context)
{
    struct ingest *ingest = context;
    struct server *server = ingest->server;
    bool was_sealing = server->store->will_seal, had_failed = server->store->has_failed;
    struct error err;
    int status = store_finish_commit(server->store, &err);

    server->free_bytes = storage_free_bytes(&server->store->storage);
    server->counters.commits++;
    server->counters.commit_ms += clock_steady_ms() - ingest->commit_started_ms;
    if (status) {
        server->counters.failed_commits++;
        timer_start(ingest->nudge, NUDGE_MS);
        forget_all(ingest, &err);
        return;
    }
    if (had_failed)
        cluster_suspect_orphans(server->cluster);
    array_each (id, &server->store->refused_traces) {
        trace_with_id(ingest, *id)->has_moved = true;
        ingest_fail_senders_of(ingest, *id, &trace_has_moved);
    }
    for (struct open_trace *trace = LIST_FIRST(&ingest->traces), *next; trace; trace = next) {
        next = LIST_NEXT(trace, link);
        if (trace->has_news && !trace->has_moved)
            spread_news(ingest->server, trace);
        if (!trace->sender_count && trace->changed_in_commit < ingest->next_commit)
            free_trace(trace);
    }
    if (was_sealing)
        indexer_redo(server->indexer); /* a twin may have been given links to symbols */
    tell_senders(ingest);
    if (ingest->wants_commit || ingest->server->store->wants_seal)
        want_commit(ingest);
}

static void on_nudge(int fd, short what, void *ingest)
{
    want_commit(ingest);
}

struct ingest *ingest_new(struct server *server)
{
    struct ingest *ingest = allocate(1, sizeof *ingest);

    ingest->server = server;
    ingest->start = allocated(event_new(server->events, -1, 0, on_start, ingest));
    ingest->finish = allocated(event_new(server->events, store_commit_fd(server->store),
                                         EV_READ | EV_PERSIST, on_finish, ingest));
    ingest->nudge = allocated(evtimer_new(server->events, on_nudge, ingest));
    event_add(ingest->finish, nullptr);
    return ingest;
}

void ingest_free(struct ingest *ingest)
{
    if (!ingest)
        return;
    for (struct open_trace *trace = LIST_FIRST(&ingest->traces), *next; trace; trace = next) {
        next = LIST_NEXT(trace, link);
        free_trace(trace);
    }
    event_free(ingest->start);
    event_free(ingest->finish);
    event_free(ingest->nudge);
    free(ingest);
}

bool ingest_is_idle(const struct ingest *ingest)
{
    return !ingest->server->store->is_committing && !ingest->wants_commit;
}

void ingest_seal(struct ingest *ingest)
{
    ingest->server->store->wants_seal = true;
    want_commit(ingest);
}

static void cut_off(struct ingest *ingest, uint64_t id)
{
    struct open_trace *trace = trace_with_id(ingest, id);

    if (trace)
        trace->is_deleted = true;
    ingest_fail_senders_of(ingest, id, &(struct error){E_NOT_FOUND, "the trace has been deleted"});
    server_announce_change(ingest->server, id);
}

int ingest_delete_traces(struct ingest *ingest, const uint64_t *ids, size_t count,
                         struct error *err)
{
    if (store_delete_traces(ingest->server->store, ids, count, err))
        return -1;
    for (size_t i = 0; i < count; i++)
        cut_off(ingest, ids[i]);
    want_commit(ingest);
    janitor_wake(ingest->server->janitor, true);
    return 0;
}
