#include "client/uplink/transit.h"

#include "base/clock.h"
#include "proto/frame_stream.h"

/*
 * A balancer keeps our connection alive even if the server behind it hangs. The limit grows with
 * each failure, so that a frame gets through in the end however slow the path is.
 */
enum { SILENCE_MS = 60000 };

void transit_clear(struct transit *transit)
{
    link_free(transit->link);
    json_decref(transit->description);
    json_decref(transit->opened);
    buffer_free(&transit->queue);
    buffer_free(&transit->greeting);
}

size_t transit_backlog(const struct transit *transit)
{
    return transit->queue.size - transit->durable;
}

/* ---- Receiving ---- */

static void forget_durable(struct transit *transit)
{
    struct buffer *queue = &transit->queue;

    if (!transit->durable || transit->durable < queue->size / 2)
        return;
    memmove(queue->bytes, queue->bytes + transit->durable, queue->size -= transit->durable);
    transit->sent -= transit->durable;
    transit->durable = 0;
}

/* A server that opens the trace, but fails at every frame, is not back yet. */
static int acknowledge(struct transit *transit, uint64_t count, struct error *err)
{
    for (; transit->acknowledged < count; transit->acknowledged++) {
        struct span sent =
            span_of(transit->queue.bytes + transit->durable, transit->sent - transit->durable);
        struct frame frame;

        if (frame_decode_header(sent, &frame, err) <= 0 || frame_size(&frame) > sent.size)
            return fail(err, E_INTERNAL, "the server acknowledged a frame that was not sent");
        transit->durable += frame_size(&frame);
        transit->newly_durable++;
        if (frame.kind == FRAME_WATERMARK)
            transit->durable_watermark = frame.time;
    }
    forget_durable(transit);
    if (count > 1 || !transit_backlog(transit))
        backoff_succeed(&transit->backoff);
    return 0;
}

static int take_frame(struct transit *transit, const struct frame *frame, struct span bytes,
                      struct error *err)
{
    if (frame->kind == FRAME_ACK)
        return acknowledge(transit, frame->position, err);
    json_t *payload = frame_decode_json(frame, bytes, err);
    int status = !payload ? -1 : frame->kind == FRAME_OPENED ? 0 : json_to_error(payload, err);

    if (!status) {
        json_decref(transit->opened);
        transit->opened = json_incref(payload);
        transit->trace = frame->trace;
        transit->is_open = true;
    }
    json_decref(payload);
    return status;
}

static int receive(struct transit *transit, struct error *err)
{
    struct evbuffer *input = link_input(transit->link);
    struct frame frame;
    struct span bytes;
    int found;

    while ((found = frame_peek(input, &frame, &bytes, err)) > 0) {
        if (take_frame(transit, &frame, bytes, err))
            return -1;
        evbuffer_drain(input, bytes.size);
        transit->moved_ms = clock_steady_ms();
    }
    return found;
}

static int check_silence(struct transit *transit, struct error *err)
{
    int64_t silent_ms = clock_steady_ms() - transit->moved_ms;

    if (transit->is_open && transit->sent == transit->durable)
        transit->moved_ms = clock_steady_ms();
    else if (silent_ms > (int64_t)SILENCE_MS * (1 + transit->backoff.failures))
        return fail(err, E_UNAVAILABLE, "%s has stopped answering", transit->egress->remote->url);
    return 0;
}

/* ---- Sending ---- */

static struct span unsent(const struct transit *transit)
{
    if (!transit->is_open)
        return buffer_span(&transit->greeting);
    return span_of(transit->queue.bytes + transit->sent, transit->queue.size - transit->sent);
}

/* How long it is until there is something to send, or INT_MAX. */
static int wait_to_send_ms(struct transit *transit)
{
    if (!transit->booked)
        transit->booked = egress_book(transit->egress, unsent(transit).size, &transit->send_at_ms);
    return transit->booked ? (int)MAX(transit->send_at_ms - clock_steady_ms(), 0) : INT_MAX;
}

static int send_some(struct transit *transit, struct error *err)
{
    struct buffer *greeting = &transit->greeting;

    if (wait_to_send_ms(transit))
        return 0;
    ssize_t sent = link_send(transit->link, span_of(unsent(transit).bytes, transit->booked), err);

    if (sent <= 0)
        return (int)sent;
    transit->booked -= sent;
    transit->egress->sent_bytes += sent;
    transit->moved_ms = clock_steady_ms();
    if (transit->is_open)
        transit->sent += sent;
    else
        memmove(greeting->bytes, greeting->bytes + sent, greeting->size -= sent);
    return 0;
}

/* ---- Links ---- */

static void greet(struct transit *transit)
{
    transit->is_open = false;
    transit->acknowledged++;
    transit->greeting.size = transit->booked = 0;
    transit->moved_ms = clock_steady_ms();
    frame_encode_json((struct frame){FRAME_OPEN, transit->trace}, transit->description,
                      &transit->greeting);
}

static void start_link(struct transit *transit)
{
    transit->link = link_new(transit->egress->remote);
    transit->acknowledged = 0;
    transit->sent = transit->durable;
    greet(transit);
}

static void drop_link(struct transit *transit)
{
    link_free(transit->link);
    transit->link = nullptr;
    transit->is_open = false;
}

void transit_reopen(struct transit *transit, json_t *description)
{
    json_incref(description);
    json_decref(transit->description);
    transit->description = description;
    transit->trace = 0;
    if (transit->acknowledged >= MAX_TRACES_OF_CONNECTION) /* each took a frame at least */
        drop_link(transit);
    if (transit->link)
        greet(transit);
}

static int exchange_frames(struct transit *transit, struct error *err)
{
    int is_up = link_advance(transit->link, err);

    if (is_up <= 0)
        return is_up;
    return receive(transit, err) || send_some(transit, err) || check_silence(transit, err) ? -1 : 0;
}

int transit_poll(struct transit *transit, struct pollfd *others, size_t count, int timeout_ms,
                 struct error *err)
{
    int due_ms = transit->link ? wait_to_send_ms(transit) : backoff_wait_ms(&transit->backoff);
    bool wants_to_send = transit->link && !due_ms;

    link_wait(transit->link, wants_to_send, others, count,
              wants_to_send ? timeout_ms : MIN(timeout_ms, due_ms));
    if (!transit->link && !backoff_wait_ms(&transit->backoff))
        start_link(transit);
    if (!transit->link || exchange_frames(transit, err) == 0)
        return 0;
    drop_link(transit);
    if (!error_may_pass(err))
        return -1;
    backoff_fail(&transit->backoff, transit->egress->is_patient ? PACE_GENTLE : PACE_BRISK, err);
    return 0;
}
