#include "server/ingest.h"

#include "base/clock.h"
#include "base/log.h"
#include "proto/frame_stream.h"
#include "proto/trace_id.h"
#include "server/access.h"
#include "server/account.h"
#include "server/cluster/cluster.h"
#include "server/indexer.h"
#include "server/janitor.h"
#include "server/open_trace.h"

/* Past the first of these, a commit takes frames only from senders that have none in it yet. */
enum { PENDING_FAIR_BYTES = 8 << 20, PENDING_MAX_BYTES = 64 << 20 };

enum { CONTROL_MAX_BYTES = 4096, NUDGE_MS = 50 };

/* A commit visits every sender, so the more there are, the further apart small commits start. */
enum { SENDERS_IN_MS = 16, LONGEST_PACE_MS = 100 };

/* A sync costs more than a busy recorder's frame, so those that nobody waits for gather a while. */
enum { BUSY_BYTES = 64 << 10, BUSY_PACE_MS = 100 };

/* In a cluster it also costs an object, and a row of the catalog for each stream in it. */
enum { CLUSTER_SENDERS_IN_MS = 1, CLUSTER_LONGEST_PACE_MS = 500 };

/* An acknowledgement costs as much as a recorder's frames, so in a crowd each gets one a second. */
enum { CROWD_SENDERS = 100, CROWD_SILENCE_MS = 1000, CROWD_SILENCE_BYTES = 64 << 10 };

static const struct error moved = {E_UNAVAILABLE,
                                   "the trace has been opened on another server, or deleted there"};

struct sender {
    struct ingest *ingest;
    const struct sender_handler *handler;
    void *context;
    struct grant caller;
    struct account *account;
    ARRAY(struct open_trace *) traces;
    uint64_t count, committing_count, told_count;
    int64_t told_ms;
    uint64_t untold_bytes;
    bool is_waiting; /* for an answer, or for room */
    LIST_ENTRY(sender) link;
};

struct ingest {
    struct server *server;
    LIST_HEAD(, open_trace) traces;
    LIST_HEAD(, sender) senders;
    int64_t sender_count;
    uint64_t next_commit;
    bool wants_commit;
    bool was_busy;   /* the last commit was */
    bool is_awaited; /* the next one is, by a sender that opens, closes or uploads */
    int64_t commit_started_ms;
    struct event *start, *finish;
    struct event *nudge; /* for a commit that may be empty, but retries a seal and wakes senders */
};

static int64_t pace_of(const struct ingest *ingest)
{
    int64_t crowd_ms =
        store_is_shared(ingest->server->store)
            ? MIN(ingest->sender_count / CLUSTER_SENDERS_IN_MS, CLUSTER_LONGEST_PACE_MS)
            : MIN(ingest->sender_count / SENDERS_IN_MS, LONGEST_PACE_MS);

    return MAX(crowd_ms, ingest->was_busy && !ingest->is_awaited ? BUSY_PACE_MS : 0);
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

static void touch(struct ingest *ingest, struct open_trace *trace)
{
    trace->changed_in_commit = ingest->next_commit;
    want_commit(ingest);
}

static void free_trace(struct open_trace *trace)
{
    LIST_REMOVE(trace, link);
    open_trace_free(trace);
}

static void detach(struct sender *sender)
{
    array_each (trace, &sender->traces) {
        (*trace)->sender_count--;
        touch(sender->ingest, *trace);
    }
    sender->traces.count = 0;
}

static void fail_sender(struct sender *sender, const struct error *err)
{
    detach(sender);
    sender->handler->on_failure(sender->context, err);
}

static struct open_trace *trace_of_sender(const struct sender *sender, uint64_t id)
{
    array_each (trace, &sender->traces)
        if ((*trace)->id == id)
            return *trace;
    return nullptr;
}

static void fail_senders_of(struct ingest *ingest, uint64_t id, const struct error *err)
{
    struct sender *sender;

    LIST_FOREACH (sender, &ingest->senders, link)
        if (trace_of_sender(sender, id))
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
        fail_senders_of(ingest, *id, &moved);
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
    fail_senders_of(ingest, id, &(struct error){E_NOT_FOUND, "the trace has been deleted"});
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

struct sender *sender_new(struct ingest *ingest, const struct grant *caller,
                          const struct sender_handler *handler, void *context)
{
    struct sender *sender = allocate(1, sizeof *sender);

    *sender = (struct sender){ingest, handler, context, *caller,
                              account_of(ingest->server, caller->project.name)};
    LIST_INSERT_HEAD(&ingest->senders, sender, link);
    ingest->sender_count++;
    return sender;
}

void sender_free(struct sender *sender)
{
    if (!sender)
        return;
    detach(sender);
    LIST_REMOVE(sender, link);
    sender->ingest->sender_count--;
    free(sender->traces.items);
    free(sender);
}

static bool must_wait(struct sender *sender)
{
    struct ingest *ingest = sender->ingest;
    bool has_had_turn = sender->count > sender->committing_count;

    if (!account_delay_ms(sender->account))
        return ingest->server->store->pending.size >=
               (has_had_turn ? PENDING_FAIR_BYTES : PENDING_MAX_BYTES);
    if (!evtimer_pending(ingest->nudge, nullptr))
        timer_start(ingest->nudge, NUDGE_MS);
    return true;
}

bool sender_must_wait(struct sender *sender)
{
    bool must = must_wait(sender);

    sender->is_waiting |= must;
    return must;
}

static int check_room(struct sender *sender, struct error *err)
{
    struct server *server = sender->ingest->server;
    int status = account_check_room(server, sender->account, err);

    server->counters.refused_for_room += status != 0;
    return status;
}

uint64_t sender_count(const struct sender *sender)
{
    return sender->count;
}

static struct open_trace *create_trace(struct ingest *ingest, json_t *description)
{
    struct buffer frame = {};
    uint64_t id = 0;

    while (!id)
        arc4random_buf(&id, sizeof id);
    json_object_set_new(description, "created_ns", json_integer(clock_now_ns(CLOCK_REALTIME)));
    frame_encode_json((struct frame){FRAME_OPEN, id}, description, &frame);
    store_append(ingest->server->store, buffer_span(&frame));
    buffer_free(&frame);
    return open_trace_new(id, description);
}

/* One that has moved cannot be taken back before the frames that wait for it have been refused. */
static int check_is_here(struct ingest *ingest, struct open_trace *trace, struct error *err)
{
    if (open_trace_check_hold(ingest->server->store, trace, err))
        return -1;
    if (!trace->has_moved)
        return 0;
    fail_senders_of(ingest, trace->id, &moved);
    *err = moved;
    return -1;
}

static struct open_trace *find_trace(struct ingest *ingest, uint64_t id, json_t *description,
                                     struct error *err)
{
    struct open_trace *trace;

    LIST_FOREACH (trace, &ingest->traces, link)
        if (open_trace_matches(trace, id, description))
            return check_is_here(ingest, trace, err) ? nullptr : trace;
    if (open_trace_load(ingest->server->store, id, description, &trace, err))
        return nullptr;
    if (!trace && id) {
        error_set(err, E_NOT_FOUND,
                  "there is no trace " TRACE_ID_FORMAT
                  ": it has been deleted, or is another sender's",
                  id);
        return nullptr;
    }
    trace = trace ?: create_trace(ingest, description);
    LIST_INSERT_HEAD(&ingest->traces, trace, link);
    return trace;
}

/* Adds who is sending. Symbols belong to the whole project, so that each set is sent once. */
static json_t *sign(json_t *description, const struct grant *caller)
{
    bool is_symbols = json_string_at(description, "symbols");

    if (*caller->host)
        json_object_set_new(description, "host", json_string(caller->host));
    json_object_set_new(description, "project", json_string(caller->project.name));
    json_object_set_new(description, "owner",
                        json_string(is_symbols ? "" : access_owner(caller).name));
    return description;
}

json_t *sender_open(struct sender *sender, uint64_t *id, json_t *description, struct error *err)
{
    if (sender->traces.count == MAX_TRACES_OF_CONNECTION) {
        error_set(err, E_LIMIT, "a connection is limited to %d traces", MAX_TRACES_OF_CONNECTION);
        return nullptr;
    }
    struct server *server = sender->ingest->server;

    server->free_bytes = storage_free_bytes(&server->store->storage);
    if (check_room(sender, err))
        return nullptr;
    struct open_trace *trace =
        find_trace(sender->ingest, *id, sign(description, &sender->caller), err);

    if (!trace)
        return nullptr;
    json_t *sizes = json_object();

    if (!trace_of_sender(sender, *id = trace->id)) {
        *array_push(&sender->traces) = trace;
        trace->sender_count++;
    }
    sender->count++;
    sender->is_waiting = sender->ingest->is_awaited = true;
    touch(sender->ingest, trace);
    array_each (stream, &trace->streams)
        json_object_set_new(sizes, stream->label.name, json_integer((json_int_t)stream->size));
    return json_pack("{so sb}", "streams", sizes, "closed", trace->is_closed);
}

/* What describes a recording's events is stored twice, since all of them would go with it. */
static bool is_metadata(const struct frame *frame)
{
    enum content content = frame->kind == FRAME_DATA ? frame->stream.content : CONTENT_NONE;

    return content == CONTENT_FTRACE_HEADER || (content == CONTENT_PERF_PIPE && !frame->position) ||
           (content == CONTENT_CTF_FILE && strcmp(basename(frame->stream.name), "metadata") == 0);
}

static void append(struct sender *sender, struct span frame)
{
    struct server *server = sender->ingest->server;

    store_append(server->store, frame);
    account_charge(sender->account, frame.size);
    server->counters.frames++;
    server->counters.journal_bytes += (int64_t)frame.size;
}

int sender_accept(struct sender *sender, const struct frame *frame, struct span bytes,
                  struct error *err)
{
    struct open_trace *trace = trace_of_sender(sender, frame->trace);

    if (frame->kind != FRAME_DATA && frame->kind != FRAME_WATERMARK && frame->kind != FRAME_CLOSE)
        return fail(err, E_INVALID, "a sender cannot send a frame of kind %d", frame->kind);
    if (!trace)
        return fail(err, E_INVALID, "trace " TRACE_ID_FORMAT " is not open on this connection",
                    frame->trace);
    if (frame->kind != FRAME_DATA && MAX(frame->plain_size, frame->stored_size) > CONTROL_MAX_BYTES)
        return fail(err, E_INVALID, "the payload of WATERMARK and CLOSE is limited to %d bytes",
                    CONTROL_MAX_BYTES);
    if (frame->kind != FRAME_CLOSE && check_room(sender, err))
        return -1;
    int is_new =
        frame->kind == FRAME_DATA ? open_trace_extend(trace, frame, err) : !trace->is_closed;

    if (is_new < 0)
        return fail_within(err, "stream \"%s\"", frame->stream.name);
    if (is_new)
        append(sender, bytes);
    if (is_new && is_metadata(frame))
        append(sender, bytes);
    trace->is_closed |= frame->kind == FRAME_CLOSE;
    sender->count++;
    sender->untold_bytes += bytes.size;
    sender->is_waiting |= trace->is_closed || !trace->is_streamed;
    sender->ingest->is_awaited |= sender->is_waiting;
    touch(sender->ingest, trace);
    return 0;
}
