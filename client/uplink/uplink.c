#include "client/uplink/uplink.h"

#include <signal.h>
#include <stdio.h>

#include "base/clock.h"
#include "client/output/display.h"
#include "client/uplink/transit.h"

/* How much of the spool is in memory, on its way. */
enum { WINDOW_BYTES = 4 << 20 };

enum { POLL_MS = 1000, LINGER_FAILURES = 3 };

#define NOTES_STREAM "notes"

struct uplink {
    struct transit transit;
    struct egress own_egress;
    json_t *opened;
    ZSTD_CCtx *compressor;
    json_t *notes;
    uint64_t notes_size;
    int64_t watermark;
    bool has_ended, is_hopeless;

    /* With a spool, frames go from `unspooled` through the log to the transit's queue. */
    struct spool_log *log;
    struct buffer unspooled;
    json_t *state;
    bool cannot_spool;
};

void uplink_free(struct uplink *uplink)
{
    if (!uplink)
        return;
    if (uplink->is_hopeless || (uplink->has_ended && !uplink_backlog(uplink)))
        spool_log_delete(uplink->log);
    else
        spool_log_close(uplink->log);
    transit_clear(&uplink->transit);
    json_decref(uplink->state);
    json_decref(uplink->notes);
    json_decref(uplink->opened);
    buffer_free(&uplink->unspooled);
    ZSTD_freeCCtx(uplink->compressor);
    free(uplink);
}

uint64_t uplink_trace(const struct uplink *uplink)
{
    return uplink->transit.trace;
}

const json_t *uplink_opened(const struct uplink *uplink)
{
    return uplink->opened;
}

struct egress *uplink_egress(const struct uplink *uplink)
{
    return uplink->transit.egress;
}

const json_t *uplink_description(const struct uplink *uplink)
{
    return uplink->transit.description;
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
    return uplink->transit.durable_watermark;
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
    return uplink->log ? &uplink->unspooled : &uplink->transit.queue;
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
    frame.trace = uplink->transit.trace;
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
    struct buffer line = {};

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
        "{sI sO sI sI sb sO*}", "trace", (json_int_t)uplink->transit.trace, "notes", uplink->notes,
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

    return MIN(uplink->unspooled.size + spooled + transit_backlog(&uplink->transit), SIZE_MAX);
}

bool uplink_is_full(const struct uplink *uplink)
{
    return uplink->log && (uplink->cannot_spool || spool_is_full(uplink->transit.egress->spool));
}

/* ---- Sending ---- */

static int fill_window(struct uplink *uplink, struct error *err)
{
    struct transit *transit = &uplink->transit;

    while (uplink->log && transit->is_open && spool_log_unread(uplink->log) &&
           transit_backlog(transit) < WINDOW_BYTES) {
        if (spool_log_read(uplink->log, transit->trace, &transit->queue, err))
            return -1;
        spool_log_release(uplink->log, 0); /* it may have held only a checkpoint */
    }
    return 0;
}

/* After a power cut the server may have more than the spool remembers. */
static void take_opened(struct uplink *uplink, json_t *opened)
{
    uint64_t notes_size = json_integer_at(json_object_get(opened, "streams"), NOTES_STREAM);

    uplink->notes_size = MAX(uplink->notes_size, notes_size);
    uplink->has_ended |= json_is_true(json_object_get(opened, "closed"));
    uplink->opened = uplink->opened ?: json_incref(opened);
    uplink->transit.egress->has_opened = true;
    json_decref(opened);
}

/* A server that has no room for a command's first trace is not waited for. */
static int patience_ms(const struct uplink *uplink)
{
    const struct transit *transit = &uplink->transit;

    return transit->backoff.cause.code == E_NO_SPACE && !transit->egress->has_opened
               ? REMOTE_FIRST_PATIENCE_MS
               : remote_patience_ms(transit->egress->remote);
}

int uplink_poll(struct uplink *uplink, struct pollfd *others, size_t count, int timeout_ms,
                struct error *err)
{
    struct transit *transit = &uplink->transit;

    spool_intake(uplink);
    if (fill_window(uplink, err))
        return -1;
    int status = transit_poll(transit, others, count, timeout_ms, err);

    if (transit->opened)
        take_opened(uplink, transit->opened);
    if (uplink->log)
        spool_log_release(uplink->log, transit->newly_durable);
    transit->opened = nullptr;
    transit->newly_durable = 0;
    if (status)
        uplink->is_hopeless |=
            err->code == E_NOT_FOUND || err->code == E_CONFLICT || err->code == E_INVALID;
    else if (patience_ms(uplink) == REMOTE_PATIENCE_MS || transit->egress->is_patient)
        backoff_complain(&transit->backoff, "holding the data and trying again");
    return status ?: fill_window(uplink, err);
}

static int poll_patiently(struct uplink *uplink, struct error *err)
{
    const struct transit *transit = &uplink->transit;
    struct pollfd quit = {transit->egress->is_patient ? transit->egress->quit_fd : -1, POLLIN};

    if (!transit->egress->is_patient &&
        backoff_has_lasted(&transit->backoff, patience_ms(uplink))) {
        *err = transit->backoff.cause;
        return -1;
    }
    if (uplink_poll(uplink, &quit, 1, POLL_MS, err))
        return -1;
    return quit.revents ? fail(err, E_UNAVAILABLE, "the program is ending") : 0;
}

int uplink_drain(struct uplink *uplink, size_t size_bytes, struct error *err)
{
    uplink->transit.backoff.since_ms = clock_steady_ms(); /* only now is anyone kept waiting */
    if (uplink_poll(uplink, nullptr, 0, 0, err))
        return -1;
    while (uplink_backlog(uplink) > (uplink_is_full(uplink) ? 0 : size_bytes))
        if (poll_patiently(uplink, err))
            return -1;
    return 0;
}

int uplink_linger(struct uplink *uplink, int limit_ms, struct error *err)
{
    int64_t end_ms = clock_steady_ms() + limit_ms;

    while (uplink_backlog(uplink) && uplink->transit.backoff.failures < LINGER_FAILURES &&
           clock_steady_ms() < end_ms)
        if (uplink_poll(uplink, nullptr, 0, (int)MAX(end_ms - clock_steady_ms(), 0), err))
            return -1;
    return 0;
}

/* ---- Opening ---- */

int uplink_reopen(struct uplink *uplink, json_t *description, struct error *err)
{
    json_decref(uplink->opened);
    uplink->opened = nullptr;
    uplink->notes_size = 0;
    uplink->has_ended = false;
    transit_reopen(&uplink->transit, description);
    while (!uplink->opened)
        if (poll_patiently(uplink, err))
            return -1;
    return 0;
}

static struct uplink *uplink_new(struct egress *egress, struct spool_log *log)
{
    struct uplink *uplink = allocate(1, sizeof *uplink);

    signal(SIGPIPE, SIG_IGN);
    uplink->transit = (struct transit){egress ?: &uplink->own_egress,
                                       log ? json_incref(spool_log_description(log)) : nullptr,
                                       .durable_watermark = TIME_UNKNOWN};
    uplink->watermark = TIME_UNKNOWN;
    uplink->notes = json_object();
    uplink->log = log;
    return uplink;
}

static struct uplink *open_or_free(struct uplink *uplink, json_t *description, struct error *err)
{
    if (!uplink || uplink_reopen(uplink, description, err) == 0)
        return uplink;
    uplink_give_up(uplink);
    uplink_free(uplink);
    return nullptr;
}

struct uplink *uplink_open(const struct remote *remote, json_t *description, struct error *err)
{
    struct uplink *uplink = uplink_new(nullptr, nullptr);

    uplink->own_egress.remote = remote;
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
        return open_or_free(uplink_new(egress, nullptr), description, err);
    snprintf(name, sizeof name, "%08x%08x", arc4random(), arc4random());
    return open_or_free(uplink_start(egress, name, description, err), description, err);
}

struct uplink *uplink_start(struct egress *egress, const char *name, json_t *description,
                            struct error *err)
{
    struct spool_log *log = spool_log_create(egress->spool, name, description, err);

    return log ? uplink_new(egress, log) : nullptr;
}

struct uplink *uplink_resume(struct egress *egress, const char *name)
{
    struct error ignored;
    struct spool_log *log = spool_log_recover(egress->spool, name, &ignored);

    if (!log)
        return nullptr;
    struct uplink *uplink = uplink_new(egress, log);
    const json_t *checkpoint = spool_log_checkpoint(log);

    uplink->transit.trace = json_integer_at(checkpoint, "trace");
    json_object_update(uplink->notes, json_object_get(checkpoint, "notes"));
    uplink->notes_size = json_integer_at(checkpoint, "notes_size");
    uplink->watermark = json_integer_at(checkpoint, "watermark");
    uplink->has_ended = json_is_true(json_object_get(checkpoint, "has_ended"));
    uplink->state = json_incref(json_object_get(checkpoint, "state"));
    return uplink;
}
