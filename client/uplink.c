#include "client/uplink.h"

#include <inttypes.h>
#include <signal.h>

#include "base/clock.h"
#include "client/display.h"
#include "client/link.h"
#include "proto/frame_stream.h"

enum { FIRST_PATIENCE_MS = 1500, FIRST_RETRY_MS = 50, LONGEST_RETRY_MS = 1000 };

struct uplink {
    const struct remote *remote;
    json_t *description, *opened;
    uint64_t trace;
    ZSTD_CCtx *compressor;

    /* Whole frames. Those before `durable` are done with; those before `sent` are on this link. */
    struct buffer queue;
    size_t durable, sent;

    struct link *link;
    struct buffer greeting; /* what is left to send of this link's OPEN */
    bool is_open;           /* this link's OPEN has been answered */
    uint64_t acknowledged;  /* frames on this link, the OPEN among them */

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
    json_decref(uplink->description);
    json_decref(uplink->opened);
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

void uplink_send(struct uplink *uplink, struct span frame)
{
    put_span(&uplink->queue, frame);
}

void uplink_put(struct uplink *uplink, struct frame frame, struct span payload)
{
    if (!uplink->compressor)
        uplink->compressor = allocated(ZSTD_createCCtx());
    frame.trace = uplink->trace;
    frame_encode(&frame, payload, uplink->compressor, &uplink->queue);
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

int uplink_close(struct uplink *uplink, struct error *err)
{
    uplink_put(uplink, (struct frame){FRAME_CLOSE}, span_of("", 0));
    return uplink_drain(uplink, 0, err);
}

size_t uplink_backlog(const struct uplink *uplink)
{
    return uplink->queue.size - uplink->durable;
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

static int take_frame(struct uplink *uplink, const struct frame *frame, struct span bytes,
                      struct error *err)
{
    if (frame->kind == FRAME_ACK)
        return acknowledge(uplink, frame->position, err);
    json_t *payload = frame_decode_json(frame, bytes, err);
    int status = !payload ? -1 : frame->kind == FRAME_OPENED ? 0 : json_to_error(payload, err);

    if (!status) {
        uplink->is_open = true;
        uplink->trace = frame->trace;
        uplink->opened = uplink->opened ? uplink->opened : json_incref(payload);
    }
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

static int exchange_frames(struct uplink *uplink, struct error *err)
{
    int is_up = link_advance(uplink->link, err);

    if (is_up <= 0 || receive(uplink, err))
        return is_up ? -1 : 0;
    struct buffer *greeting = &uplink->greeting;
    ssize_t sent = link_send(uplink->link, unsent(uplink), err);

    if (sent > 0 && uplink->is_open)
        uplink->sent += sent;
    else if (sent > 0)
        memmove(greeting->bytes, greeting->bytes + sent, greeting->size -= sent);
    return sent < 0 ? -1 : 0;
}

static void greet(struct uplink *uplink)
{
    uplink->is_open = false;
    uplink->acknowledged++;
    uplink->greeting.size = 0;
    frame_encode_json((struct frame){FRAME_OPEN, uplink->trace}, uplink->description,
                      &uplink->greeting);
}

static void start_link(struct uplink *uplink)
{
    uplink->link = link_new(uplink->remote);
    uplink->acknowledged = 0;
    uplink->sent = uplink->durable;
    greet(uplink);
}

/* Returns -1 if trying again would not help. */
static int drop_link(struct uplink *uplink, const struct error *err)
{
    link_free(uplink->link);
    uplink->link = NULL;
    if (err->code != E_UNAVAILABLE && err->code != E_IO && err->code != E_NO_SPACE)
        return -1;
    if (uplink->opened && !uplink->has_complained)
        notice("%s; holding the data and trying again", err->message);
    uplink->has_complained = uplink->opened;
    uplink->retry_ms =
        uplink->failing_since_ms ? MIN(2 * uplink->retry_ms, LONGEST_RETRY_MS) : FIRST_RETRY_MS;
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
    if (!uplink->link)
        timeout_ms = (int)MAX(MIN(timeout_ms, uplink->retry_at_ms - clock_steady_ms()), 0);
    link_wait(uplink->link, unsent(uplink).size, others, count, timeout_ms);
    if (!uplink->link && clock_steady_ms() >= uplink->retry_at_ms)
        start_link(uplink);
    return uplink->link && exchange_frames(uplink, err) ? drop_link(uplink, err) : 0;
}

static int poll_patiently(struct uplink *uplink, int patience_ms, struct error *err)
{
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
    while (uplink_backlog(uplink) > size_bytes)
        if (poll_patiently(uplink, UPLINK_PATIENCE_MS, err))
            return -1;
    return 0;
}

int uplink_reopen(struct uplink *uplink, json_t *description, struct error *err)
{
    int patience_ms = uplink->opened ? UPLINK_PATIENCE_MS : FIRST_PATIENCE_MS;

    json_decref(uplink->description);
    json_decref(uplink->opened);
    uplink->description = json_incref(description);
    uplink->opened = NULL;
    uplink->trace = 0;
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

struct uplink *uplink_open(const struct remote *remote, json_t *description, struct error *err)
{
    struct uplink *uplink = allocate(1, sizeof *uplink);

    signal(SIGPIPE, SIG_IGN);
    uplink->remote = remote;
    if (uplink_reopen(uplink, description, err) == 0)
        return uplink;
    uplink_free(uplink);
    return NULL;
}

/* The key is random: it only lets a first OPEN be repeated if its answer is lost. */
struct uplink *uplink_open_live(const struct remote *remote, json_t *description, struct error *err)
{
    uint64_t key;

    arc4random_buf(&key, sizeof key);
    json_object_update_new(
        description, json_pack("{so sb}", "key", json_sprintf("%" PRIx64, key), "live", true));
    return uplink_open(remote, description, err);
}
