/* Senders: the traces that they open, and the frames that they may add to the next commit. */
#include "server/ingest/parts.h"

#include "base/clock.h"
#include "proto/frame_stream.h"
#include "proto/trace_id.h"
#include "server/access/access.h"
#include "server/account.h"

enum { CONTROL_MAX_BYTES = 4096 };

void sender_detach(struct sender *sender)
{
    array_each (trace, &sender->traces) {
        (*trace)->sender_count--;
        ingest_touch(sender->ingest, *trace);
    }
    sender->traces.count = 0;
}

struct open_trace *sender_find_trace(const struct sender *sender, uint64_t id)
{
    array_each (trace, &sender->traces)
        if ((*trace)->id == id)
            return *trace;
    return nullptr;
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
    sender_detach(sender);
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
    ingest_fail_senders_of(ingest, trace->id, &trace_has_moved);
    *err = trace_has_moved;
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

    if (!sender_find_trace(sender, *id = trace->id)) {
        *array_push(&sender->traces) = trace;
        trace->sender_count++;
    }
    sender->count++;
    sender->is_waiting = sender->ingest->is_awaited = true;
    ingest_touch(sender->ingest, trace);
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
    struct open_trace *trace = sender_find_trace(sender, frame->trace);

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
    sender->ingest->is_awaited |= trace->is_closed;
    ingest_touch(sender->ingest, trace);
    return 0;
}
