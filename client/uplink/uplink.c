#include "client/uplink/uplink.h"

#include <signal.h>
#include <stdio.h>

#include "base/clock.h"
#include "client/output/display.h"
#include "client/uplink/link.h"
#include "proto/frame_stream.h"

enum { FIRST_PATIENCE_MS = 1500, FIRST_RETRY_MS = 50, LONGEST_RETRY_MS = 1000 };

/* A fleet that has lost its server comes back more gently than one person's command. */
enum { LONGEST_PATIENT_RETRY_MS = 4000 };

/* How much of the spool is in memory, on its way. */
enum { WINDOW_BYTES = 1 << 20 };

#define NOTES_STREAM "notes"

struct uplink {
    struct egress *egress, own_egress;
    json_t *description, *opened;
    uint64_t trace;
    ZSTD_CCtx *compressor;
    json_t *notes;
    uint64_t notes_size;
    int64_t watermark, durable_watermark;
    bool has_ended, is_hopeless;

    /* With a spool, frames go from `unspooled` through the log to the queue. */
    struct spool_log *log;
    struct buffer unspooled;
    json_t *state;
    bool cannot_spool;

    /* Whole frames. Those before `durable` are done with; those before `sent` are on this link. */
    struct buffer queue;
    size_t durable, sent;

    struct link *link;
    struct buffer greeting; /* what is left to send of this link's OPEN */
    bool is_open;           /* this link's OPEN has been answered */
    uint64_t acknowledged;  /* frames on this link, the OPEN among them */
    size_t booked;          /* bytes of the egress's bandwidth, for use from `send_at_ms` */
    int64_t send_at_ms;

    int64_t failing_since_ms, retry_at_ms; /* the first is 0 while all is well */
    int retry_ms;
    bool has_complained;
    struct error last_failure;
};

void uplink_free(struct uplink *uplink)
{
    if (!uplink)
        return;
    link_free(uplink->link);
    if (uplink->is_hopeless || (uplink->has_ended && !uplink_backlog(uplink)))
        spool_log_delete(uplink->log);
    else
        spool_log_close(uplink->log);
    json_decref(uplink->state);
    json_decref(uplink->notes);
    json_decref(uplink->description);
    json_decref(uplink->opened);
    buffer_free(&uplink->unspooled);
    ZSTD_freeCCtx(uplink->compressor);
    buffer_free(&uplink->queue);
    buffer_free(&uplink->greeting);
    free(uplink);
}

uint64_t uplink_trace(const struct uplink *uplink)
{
    return uplink->trace;
}

const json_t *uplink_opened(const struct uplink *uplink)
{
    return uplink->opened;
}

struct egress *uplink_egress(const struct uplink *uplink)
{
    return uplink->egress;
}

const json_t *uplink_description(const struct uplink *uplink)
{
    return uplink->description;
}

const json_t *uplink_notes(const struct uplink *uplink)
{
    return uplink->notes;
}

json_t *uplink_state(const struct uplink *uplink)
{
    return uplink->state;
}

int64_t uplink_watermark(const struct uplink *uplink)
{
    return uplink->watermark;
}

int64_t uplink_durable_watermark(const struct uplink *uplink)
{
    return uplink->durable_watermark;
}

bool uplink_has_ended(const struct uplink *uplink)
{
    return uplink->has_ended;
}

bool uplink_is_hopeless(const struct uplink *uplink)
{
    return uplink->is_hopeless;
}

void uplink_give_up(struct uplink *uplink)
{
    uplink->is_hopeless = true;
}

/* ---- Queueing ---- */

static struct buffer *intake(struct uplink *uplink)
{
    return uplink->log ? &uplink->unspooled : &uplink->queue;
}

void uplink_send(struct uplink *uplink, struct span frame)
{
    put_span(intake(uplink), frame);
}

void uplink_put(struct uplink *uplink, struct frame frame, struct span payload)
{
    if (!uplink->compressor)
        uplink->compressor = allocated(ZSTD_createCCtx());
    if (frame.kind == FRAME_WATERMARK)
        uplink->watermark = frame.time;
    frame.trace = uplink->trace;
    frame_encode(&frame, payload, uplink->compressor, intake(uplink));
}

void uplink_put_stream(struct uplink *uplink, struct stream_label label, uint64_t *position,
                       struct span bytes)
{
    for (struct reader r = reader_over(bytes, ORDER_UNKNOWN); r.left;) {
        struct span piece = read_span(&r, MIN(r.left, FRAME_USUAL_PLAIN_SIZE));

        uplink_put(uplink, (struct frame){FRAME_DATA, .position = *position, .stream = label},
                   piece);
        *position += piece.size;
    }
}

void uplink_note(struct uplink *uplink, json_t *note)
{
    struct buffer line = {0};

    put_json(&line, note, false);
    put_byte(&line, '\n');
    uplink_put_stream(uplink, (struct stream_label){NOTES_STREAM, CONTENT_NOTES},
                      &uplink->notes_size, buffer_span(&line));
    buffer_free(&line);
    json_object_update_new(uplink->notes, note);
    json_object_del(uplink->notes, "loss");
}

void uplink_note_loss(struct uplink *uplink, struct loss loss)
{
    json_t *entries = json_array();

    loss_add(entries, loss);
    uplink_note(uplink, json_pack("{sO}", "loss", json_array_get(entries, 0)));
    json_decref(entries);
}

/* Frames that cannot be written stay in memory, and the sender pauses until they can. */
static void spool_intake(struct uplink *uplink)
{
    struct error err;

    if (!uplink->unspooled.size)
        return;
    json_t *checkpoint = json_pack(
        "{sI sO sI sI sb sO*}", "trace", (json_int_t)uplink->trace, "notes", uplink->notes,
        "notes_size", (json_int_t)uplink->notes_size, "watermark", (json_int_t)uplink->watermark,
        "has_ended", uplink->has_ended, "state", uplink->state);
    bool failed = spool_log_append(uplink->log, buffer_span(&uplink->unspooled), checkpoint, &err);

    if (failed && !uplink->cannot_spool)
        notice("warning: the spool takes no more: %s", err.message);
    uplink->cannot_spool = failed;
    uplink->unspooled.size = failed ? uplink->unspooled.size : 0;
    json_decref(checkpoint);
}

void uplink_commit(struct uplink *uplink, json_t *state)
{
    json_decref(uplink->state);
    uplink->state = state;
    spool_intake(uplink);
}

void uplink_end(struct uplink *uplink)
{
    uplink_put(uplink, (struct frame){FRAME_CLOSE}, span_of("", 0));
    uplink->has_ended = true;
    spool_intake(uplink);
}

int uplink_close(struct uplink *uplink, struct error *err)
{
    uplink_end(uplink);
    return uplink_drain(uplink, 0, err);
}

size_t uplink_backlog(const struct uplink *uplink)
{
    uint64_t spooled = uplink->log ? spool_log_unread(uplink->log) : 0;

    return MIN(uplink->unspooled.size + spooled + uplink->queue.size - uplink->durable, SIZE_MAX);
}

bool uplink_is_full(const struct uplink *uplink)
{
    return uplink->log && (uplink->cannot_spool || spool_is_full(uplink->egress->spool));
}

/* ---- Sending ---- */

static int fill_window(struct uplink *uplink, struct error *err)
{
    while (uplink->log && uplink->is_open && spool_log_unread(uplink->log) &&
           uplink->queue.size - uplink->durable < WINDOW_BYTES) {
        if (spool_log_read(uplink->log, uplink->trace, &uplink->queue, err))
            return -1;
        spool_log_release(uplink->log, 0); /* it may have held only a checkpoint */
    }
    return 0;
}

static void forget_durable(struct uplink *uplink)
{
    struct buffer *queue = &uplink->queue;

    if (!uplink->durable || uplink->durable < queue->size / 2)
        return;
    memmove(queue->bytes, queue->bytes + uplink->durable, queue->size -= uplink->durable);
    uplink->sent -= uplink->durable;
    uplink->durable = 0;
}

static int acknowledge(struct uplink *uplink, uint64_t count, struct error *err)
{
    for (; uplink->acknowledged < count; uplink->acknowledged++) {
        struct span sent =
            span_of(uplink->queue.bytes + uplink->durable, uplink->sent - uplink->durable);
        struct frame frame;

        if (frame_decode_header(sent, &frame, err) <= 0 || frame_size(&frame) > sent.size)
            return fail(err, E_INTERNAL, "the server acknowledged a frame that was not sent");
        uplink->durable += frame_size(&frame);
        if (frame.kind == FRAME_WATERMARK)
            uplink->durable_watermark = frame.time;
        if (uplink->log)
            spool_log_release(uplink->log, 1);
    }
    forget_durable(uplink);
    if (uplink->failing_since_ms && (count > 1 || !uplink_backlog(uplink))) {
        if (uplink->has_complained)
            notice("the server is back");
        uplink->failing_since_ms = 0;
        uplink->has_complained = false;
    }
    return 0;
}

/* After a power cut the server may have more than the spool remembers. */
static void take_opened(struct uplink *uplink, uint64_t trace, json_t *opened)
{
    uint64_t notes_size = json_integer_at(json_object_get(opened, "streams"), NOTES_STREAM);

    uplink->is_open = true;
    uplink->trace = trace;
    uplink->notes_size = MAX(uplink->notes_size, notes_size);
    uplink->has_ended |= json_is_true(json_object_get(opened, "closed"));
    uplink->opened = uplink->opened ? uplink->opened : json_incref(opened);
}

static int take_frame(struct uplink *uplink, const struct frame *frame, struct span bytes,
                      struct error *err)
{
    if (frame->kind == FRAME_ACK)
        return acknowledge(uplink, frame->position, err);
    json_t *payload = frame_decode_json(frame, bytes, err);
    int status = !payload ? -1 : frame->kind == FRAME_OPENED ? 0 : json_to_error(payload, err);

    if (!status)
        take_opened(uplink, frame->trace, payload);
    json_decref(payload);
    return status;
}

static int receive(struct uplink *uplink, struct error *err)
{
    struct evbuffer *input = link_input(uplink->link);
    struct frame frame;
    struct span bytes;
    int found;

    while ((found = frame_peek(input, &frame, &bytes, err)) > 0) {
        if (take_frame(uplink, &frame, bytes, err))
            return -1;
        evbuffer_drain(input, bytes.size);
    }
    return found;
}

static struct span unsent(const struct uplink *uplink)
{
    if (!uplink->is_open)
        return buffer_span(&uplink->greeting);
    return span_of(uplink->queue.bytes + uplink->sent, uplink->queue.size - uplink->sent);
}

/* How long it is until there is something to send, up to `limit_ms`. */
static int wait_to_send_ms(struct uplink *uplink, int limit_ms)
{
    if (!uplink->booked)
        uplink->booked = egress_book(uplink->egress, unsent(uplink).size, &uplink->send_at_ms);
    return uplink->booked ? (int)MAX(MIN(uplink->send_at_ms - clock_steady_ms(), limit_ms), 0)
                          : limit_ms;
}

static int exchange_frames(struct uplink *uplink, struct error *err)
{
    int is_up = link_advance(uplink->link, err);

    if (is_up <= 0 || receive(uplink, err) || fill_window(uplink, err))
        return is_up ? -1 : 0;
    if (wait_to_send_ms(uplink, 1))
        return 0;
    struct buffer *greeting = &uplink->greeting;
    ssize_t sent = link_send(uplink->link, span_of(unsent(uplink).bytes, uplink->booked), err);

    if (sent <= 0)
        return (int)sent;
    uplink->booked -= sent;
    uplink->egress->sent_bytes += sent;
    if (uplink->is_open)
        uplink->sent += sent;
    else
        memmove(greeting->bytes, greeting->bytes + sent, greeting->size -= sent);
    return 0;
}

static void greet(struct uplink *uplink)
{
    uplink->is_open = false;
    uplink->acknowledged++;
    uplink->greeting.size = uplink->booked = 0;
    frame_encode_json((struct frame){FRAME_OPEN, uplink->trace}, uplink->description,
                      &uplink->greeting);
}

static void start_link(struct uplink *uplink)
{
    uplink->link = link_new(uplink->egress->remote);
    uplink->acknowledged = 0;
    uplink->sent = uplink->durable;
    greet(uplink);
}

/* Returns -1 if trying again would not help. */
static int drop_link(struct uplink *uplink, const struct error *err)
{
    int longest_ms = uplink->egress->is_patient ? LONGEST_PATIENT_RETRY_MS : LONGEST_RETRY_MS;

    link_free(uplink->link);
    uplink->link = NULL;
    uplink->is_open = false;
    uplink->is_hopeless |=
        err->code == E_NOT_FOUND || err->code == E_CONFLICT || err->code == E_INVALID;
    if (err->code != E_UNAVAILABLE && err->code != E_IO && err->code != E_NO_SPACE)
        return -1;
    if (uplink->opened && !uplink->has_complained)
        notice("%s; holding the data and trying again", err->message);
    uplink->has_complained = uplink->opened;
    uplink->retry_ms =
        uplink->failing_since_ms ? MIN(2 * uplink->retry_ms, longest_ms) : FIRST_RETRY_MS;
    uplink->failing_since_ms =
        uplink->failing_since_ms ? uplink->failing_since_ms : clock_steady_ms();
    uplink->retry_at_ms =
        clock_steady_ms() + uplink->retry_ms / 2 + arc4random_uniform(uplink->retry_ms / 2);
    uplink->last_failure = *err;
    return 0;
}

int uplink_poll(struct uplink *uplink, struct pollfd *others, size_t count, int timeout_ms,
                struct error *err)
{
    spool_intake(uplink);
    if (fill_window(uplink, err))
        return -1;
    int send_ms = uplink->link ? wait_to_send_ms(uplink, INT_MAX)
                               : (int)MAX(uplink->retry_at_ms - clock_steady_ms(), 0);
    bool wants_to_send = uplink->link && !send_ms;

    link_wait(uplink->link, wants_to_send, others, count,
              wants_to_send ? timeout_ms : MIN(timeout_ms, send_ms));
    if (!uplink->link && clock_steady_ms() >= uplink->retry_at_ms)
        start_link(uplink);
    return uplink->link && exchange_frames(uplink, err) ? drop_link(uplink, err) : 0;
}

static int poll_patiently(struct uplink *uplink, int patience_ms, struct error *err)
{
    struct pollfd quit = {uplink->egress->quit_fd, POLLIN};

    if (uplink->egress->is_patient)
        return uplink_poll(uplink, &quit, 1, LONGEST_RETRY_MS, err) ? -1
               : quit.revents ? fail(err, E_UNAVAILABLE, "the program is ending")
                              : 0;
    if (!uplink->failing_since_ms || clock_steady_ms() - uplink->failing_since_ms < patience_ms)
        return uplink_poll(uplink, NULL, 0, LONGEST_RETRY_MS, err);
    *err = uplink->last_failure;
    return -1;
}

int uplink_drain(struct uplink *uplink, size_t size_bytes, struct error *err)
{
    if (uplink->failing_since_ms)
        uplink->failing_since_ms = clock_steady_ms();
    if (uplink_poll(uplink, NULL, 0, 0, err))
        return -1;
    while (uplink_backlog(uplink) > (uplink_is_full(uplink) ? 0 : size_bytes))
        if (poll_patiently(uplink, UPLINK_PATIENCE_MS, err))
            return -1;
    return 0;
}

int uplink_linger(struct uplink *uplink, int limit_ms, struct error *err)
{
    int64_t end_ms = clock_steady_ms() + limit_ms;

    while (uplink_backlog(uplink) && !uplink->failing_since_ms && clock_steady_ms() < end_ms)
        if (uplink_poll(uplink, NULL, 0, (int)MAX(end_ms - clock_steady_ms(), 0), err))
            return -1;
    return 0;
}

/* ---- Opening ---- */

int uplink_reopen(struct uplink *uplink, json_t *description, struct error *err)
{
    int patience_ms = uplink->opened ? UPLINK_PATIENCE_MS : FIRST_PATIENCE_MS;

    json_decref(uplink->description);
    json_decref(uplink->opened);
    uplink->description = json_incref(description);
    uplink->opened = NULL;
    uplink->trace = uplink->notes_size = 0;
    uplink->has_ended = false;
    if (uplink->acknowledged >= MAX_TRACES_OF_CONNECTION) { /* each took a frame at least */
        link_free(uplink->link);
        uplink->link = NULL;
    }
    if (uplink->link)
        greet(uplink);
    while (!uplink->opened)
        if (poll_patiently(uplink, patience_ms, err))
            return -1;
    return 0;
}

static struct uplink *uplink_new(struct egress *egress, struct spool_log *log)
{
    struct uplink *uplink = allocate(1, sizeof *uplink);

    signal(SIGPIPE, SIG_IGN);
    uplink->egress = egress ? egress : &uplink->own_egress;
    uplink->watermark = uplink->durable_watermark = TIME_UNKNOWN;
    uplink->notes = json_object();
    uplink->log = log;
    uplink->description = log ? json_incref(spool_log_description(log)) : NULL;
    return uplink;
}

static struct uplink *open_or_free(struct uplink *uplink, json_t *description, struct error *err)
{
    if (!uplink || uplink_reopen(uplink, description, err) == 0)
        return uplink;
    uplink_give_up(uplink);
    uplink_free(uplink);
    return NULL;
}

struct uplink *uplink_open(const struct remote *remote, json_t *description, struct error *err)
{
    struct uplink *uplink = uplink_new(NULL, NULL);

    uplink->egress->remote = remote;
    return open_or_free(uplink, description, err);
}

/* The key is random: it only lets a first OPEN be repeated if its answer is lost. */
json_t *description_make_live(json_t *description)
{
    json_object_update_new(
        description, json_pack("{so sb}", "key",
                               json_sprintf("%08x%08x", arc4random(), arc4random()), "live", true));
    return description;
}

struct uplink *uplink_open_live(const struct remote *remote, json_t *description, struct error *err)
{
    return uplink_open(remote, description_make_live(description), err);
}

struct uplink *uplink_open_through(struct egress *egress, json_t *description, struct error *err)
{
    char name[24];

    if (!egress->spool || !json_is_true(json_object_get(description, "live")))
        return open_or_free(uplink_new(egress, NULL), description, err);
    snprintf(name, sizeof name, "%08x%08x", arc4random(), arc4random());
    return open_or_free(uplink_start(egress, name, description, err), description, err);
}

struct uplink *uplink_start(struct egress *egress, const char *name, json_t *description,
                            struct error *err)
{
    struct spool_log *log = spool_log_create(egress->spool, name, description, err);

    return log ? uplink_new(egress, log) : NULL;
}

struct uplink *uplink_resume(struct egress *egress, const char *name)
{
    struct error ignored;
    struct spool_log *log = spool_log_recover(egress->spool, name, &ignored);

    if (!log)
        return NULL;
    struct uplink *uplink = uplink_new(egress, log);
    const json_t *checkpoint = spool_log_checkpoint(log);

    uplink->trace = json_integer_at(checkpoint, "trace");
    json_object_update(uplink->notes, json_object_get(checkpoint, "notes"));
    uplink->notes_size = json_integer_at(checkpoint, "notes_size");
    uplink->watermark = json_integer_at(checkpoint, "watermark");
    uplink->has_ended = json_is_true(json_object_get(checkpoint, "has_ended"));
    uplink->state = json_incref(json_object_get(checkpoint, "state"));
    return uplink;
}
