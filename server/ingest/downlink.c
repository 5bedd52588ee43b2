#include "server/ingest/downlink.h"

#include "base/log.h"
#include "proto/description.h"
#include "proto/frame_stream.h"
#include "server/access/access.h"
#include "server/ingest/ingest.h"

enum { OUTPUT_MAX_BYTES = 1 << 20, CLOSING_MS = 10000 };

struct downlink {
    struct server *server;
    struct bufferevent *socket;
    struct sender *sender;
    struct event *deadline; /* after an error, for the peer to read it */
    struct lease *lease;
    bool has_failed, is_held;
    uint64_t acknowledged;
    struct buffer opened; /* the answer to the last frame, until that is durable */
    LIST_ENTRY(downlink) link;
};

static void close_downlink(struct downlink *downlink)
{
    LIST_REMOVE(downlink, link);
    downlink->server->downlink_count--;
    lease_free(downlink->lease);
    sender_free(downlink->sender);
    bufferevent_free(downlink->socket);
    event_free(downlink->deadline);
    buffer_free(&downlink->opened);
    free(downlink);
}

static void send_frame(struct downlink *downlink, struct frame frame, const json_t *payload)
{
    struct buffer bytes = {};

    frame_encode_json(frame, payload, &bytes);
    bufferevent_write(downlink->socket, bytes.bytes, bytes.size);
    buffer_free(&bytes);
}

/* Reads what is in the input buffer, but later, and not from within the current call. */
static void resume_reading(struct downlink *downlink)
{
    downlink->is_held = false;
    bufferevent_enable(downlink->socket, EV_READ);
    bufferevent_trigger(downlink->socket, EV_READ,
                        BEV_TRIG_IGNORE_WATERMARKS | BEV_TRIG_DEFER_CALLBACKS);
}

static void on_failure(void *context, const struct error *err)
{
    struct downlink *downlink = context;

    if (downlink->has_failed)
        return;
    json_t *payload = json_from_error(err);

    log_error("a sender was cut off", err);
    send_frame(downlink, (struct frame){FRAME_ERROR}, payload);
    json_decref(payload);
    downlink->has_failed = true;
    timer_start(downlink->deadline, CLOSING_MS);
    resume_reading(downlink);
}

static void on_commit(void *context, uint64_t durable_count)
{
    struct downlink *downlink = context;

    if (downlink->has_failed)
        return;
    if (downlink->opened.size && durable_count == sender_count(downlink->sender)) {
        bufferevent_write(downlink->socket, downlink->opened.bytes, downlink->opened.size);
        downlink->opened.size = 0;
    }
    if (durable_count > downlink->acknowledged)
        send_frame(downlink,
                   (struct frame){FRAME_ACK, .position = downlink->acknowledged = durable_count},
                   nullptr);
    if (evbuffer_get_length(bufferevent_get_output(downlink->socket)) > OUTPUT_MAX_BYTES)
        on_failure(downlink,
                   &(struct error){E_LIMIT, "the sender does not read its acknowledgements"});
    if (downlink->is_held)
        resume_reading(downlink);
}

static int open_trace(struct downlink *downlink, const struct frame *frame, struct span bytes,
                      struct error *err)
{
    json_t *description = frame_decode_json(frame, bytes, err), *opened = nullptr;
    uint64_t id = frame->trace;

    if (description && description_check(description, err) == 0)
        opened = sender_open(downlink->sender, &id, description, err);
    if (opened)
        frame_encode_json((struct frame){FRAME_OPENED, id}, opened, &downlink->opened);
    json_decref(description);
    json_decref(opened);
    return downlink->opened.size ? 0 : -1;
}

/* Returns 1 if it took a frame, 0 if none is whole, or -1. */
static int take_frame(struct downlink *downlink, struct evbuffer *input, struct error *err)
{
    struct frame frame;
    struct span bytes;
    int found = frame_peek(input, &frame, &bytes, err);

    if (found <= 0)
        return found;
    if (frame.kind == FRAME_OPEN ? open_trace(downlink, &frame, bytes, err)
                                 : sender_accept(downlink->sender, &frame, bytes, err))
        return -1;
    evbuffer_drain(input, bytes.size);
    return 1;
}

/* Back-pressure is a socket that is not read. */
static void on_readable(struct bufferevent *socket, void *context)
{
    struct downlink *downlink = context;
    struct evbuffer *input = bufferevent_get_input(socket);
    struct error err;
    int taken = 1;

    while (!downlink->has_failed && taken > 0) {
        if ((downlink->is_held = downlink->opened.size || downlink->server->is_stopping ||
                                 sender_must_wait(downlink->sender))) {
            bufferevent_disable(socket, EV_READ);
            return;
        }
        if ((taken = take_frame(downlink, input, &err)) < 0)
            on_failure(downlink, &err);
    }
    if (downlink->has_failed)
        evbuffer_drain(input, evbuffer_get_length(input));
}

static void on_socket_event(struct bufferevent *socket, short what, void *downlink)
{
    close_downlink(downlink);
}

static void on_deadline(int fd, short what, void *downlink)
{
    close_downlink(downlink);
}

void downlink_open(struct server *server, const struct grant *caller, struct bufferevent *socket)
{
    static const struct sender_handler handler = {on_commit, on_failure};
    struct downlink *downlink = allocate(1, sizeof *downlink);

    *downlink =
        (struct downlink){server, socket, sender_new(server->ingest, caller, &handler, downlink),
                          allocated(evtimer_new(server->events, on_deadline, downlink)),
                          lease_new(server, caller, on_failure, downlink)};
    LIST_INSERT_HEAD(&server->downlinks, downlink, link);
    server->downlink_count++;
    bufferevent_setcb(socket, on_readable, nullptr, on_socket_event, downlink);
    bufferevent_setwatermark(socket, EV_READ, 0, FRAME_MAX_HEADER_SIZE + FRAME_MAX_PLAIN_SIZE);
    resume_reading(downlink);
}

void downlink_close_all(struct server *server)
{
    for (struct downlink *downlink = LIST_FIRST(&server->downlinks), *next; downlink;
         downlink = next) {
        next = LIST_NEXT(downlink, link);
        close_downlink(downlink);
    }
}
