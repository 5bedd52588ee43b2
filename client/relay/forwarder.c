#include "client/relay/forwarder.h"

#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "client/output/display.h"
#include "client/uplink/uplink.h"
#include "proto/trace_id.h"

enum { WAITING_MAX_BYTES = 8 << 20, BACKLOG_MAX_BYTES = 128 << 20, IDLE_MS = 1000 };

/* Data is cut into frames later. */
struct parcel {
    struct frame frame;
    struct buffer payload;
};

struct parcels {
    struct parcel *items;
    size_t count, capacity;
};

struct forwarder {
    struct egress *egress;
    json_t *description;
    int64_t watermark;
    pthread_t thread; /* once a parcel has been given */
    int wake_fd;

    pthread_mutex_t lock; /* over the rest */
    pthread_cond_t changed;
    struct parcels waiting;
    size_t waiting_bytes;
    uint64_t given, durable; /* parcels */
    bool is_ending, has_failed;
    struct error failure;
};

/* A point in the uplink's queue. */
struct progress {
    uint64_t parcels, bytes;
};

static void parcels_clear(struct parcels *parcels)
{
    array_each (parcel, parcels)
        buffer_free(&parcel->payload);
    free(parcels->items);
    *parcels = (struct parcels){};
}

/* Only a spool can take frames before the server has given the trace an id. */
static struct uplink *open_uplink(struct forwarder *forwarder, struct error *err)
{
    json_t *description = forwarder->description;

    if (forwarder->egress->spool)
        return uplink_start(forwarder->egress, json_string_at(description, "key"), description,
                            err);
    return uplink_open_through(forwarder->egress, description, err);
}

static bool has_room(const struct forwarder *forwarder, const struct uplink *uplink)
{
    return forwarder->egress->spool ? !uplink_is_full(uplink)
                                    : uplink_backlog(uplink) < BACKLOG_MAX_BYTES;
}

static void queue_waiting(struct forwarder *forwarder, struct uplink *uplink,
                          struct progress *queued)
{
    size_t backlog = uplink_backlog(uplink);

    pthread_mutex_lock(&forwarder->lock);
    struct parcels parcels = forwarder->waiting;

    forwarder->waiting = (struct parcels){};
    forwarder->waiting_bytes = 0;
    pthread_cond_broadcast(&forwarder->changed);
    pthread_mutex_unlock(&forwarder->lock);

    array_each (parcel, &parcels) {
        if (parcel->frame.kind == FRAME_DATA)
            uplink_put_stream(uplink, parcel->frame.stream, &parcel->frame.position,
                              buffer_span(&parcel->payload));
        else if (parcel->frame.kind == FRAME_CLOSE)
            uplink_end(uplink);
        else
            uplink_put(uplink, parcel->frame, span_of("", 0));
    }
    queued->parcels += parcels.count;
    queued->bytes += uplink_backlog(uplink) - backlog;
    parcels_clear(&parcels);
}

/* Returns whether there is more to do. */
static bool report_durable(struct forwarder *forwarder, uint64_t parcels)
{
    pthread_mutex_lock(&forwarder->lock);
    bool is_done = forwarder->is_ending && parcels == forwarder->given;

    forwarder->durable = parcels;
    pthread_cond_broadcast(&forwarder->changed);
    pthread_mutex_unlock(&forwarder->lock);
    return !is_done;
}

/* A busy uplink's backlog is never empty, so this watches one point in it at a time go by. */
static int deliver(struct forwarder *forwarder, struct uplink *uplink, struct error *err)
{
    struct progress queued = {}, watched = {};
    struct pollfd wake = {forwarder->wake_fd, POLLIN};

    for (uint64_t announced = 0;;) {
        if (announced != uplink_trace(uplink))
            notice("relaying \"%s\" as trace " TRACE_ID_FORMAT,
                   json_string_at(forwarder->description, "name"),
                   announced = uplink_trace(uplink));
        eventfd_read(forwarder->wake_fd, &(eventfd_t){});
        if (has_room(forwarder, uplink))
            queue_waiting(forwarder, uplink, &queued);
        if (!uplink_backlog(uplink))
            watched = queued;
        if (queued.bytes >= watched.bytes + uplink_backlog(uplink)) {
            if (!report_durable(forwarder, watched.parcels))
                return 0;
            watched = queued;
        }
        if (uplink_poll(uplink, &wake, 1, IDLE_MS, err))
            return -1;
    }
}

static void *run(void *context)
{
    struct forwarder *forwarder = context;
    struct error err;
    struct uplink *uplink = open_uplink(forwarder, &err);

    if (!uplink || deliver(forwarder, uplink, &err)) {
        pthread_mutex_lock(&forwarder->lock);
        forwarder->has_failed = true;
        forwarder->failure = err;
        pthread_cond_broadcast(&forwarder->changed);
        pthread_mutex_unlock(&forwarder->lock);
    }
    uplink_free(uplink);
    return nullptr;
}

struct forwarder *forwarder_new(struct egress *egress, json_t *description)
{
    struct forwarder *forwarder = allocate(1, sizeof *forwarder);

    *forwarder = (struct forwarder){.egress = egress,
                                    .description = description_make_live(description),
                                    .watermark = INT64_MIN,
                                    .wake_fd = -1,
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .changed = PTHREAD_COND_INITIALIZER};
    return forwarder;
}

/* Unlocks it, and tells whether it has failed. */
static int unlock(struct forwarder *forwarder, struct error *err)
{
    int status = forwarder->has_failed ? -1 : 0;

    if (status)
        *err = forwarder->failure;
    pthread_mutex_unlock(&forwarder->lock);
    return status;
}

static int start(struct forwarder *forwarder, struct error *err)
{
    if ((forwarder->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return fail_errno(err, "starting to forward");
    if (pthread_create(&forwarder->thread, nullptr, run, forwarder))
        return fail(err, E_LIMIT, "there are too many threads");
    return 0;
}

static int give(struct forwarder *forwarder, struct parcel parcel, struct error *err)
{
    if (!forwarder->given && !forwarder->has_failed && start(forwarder, &forwarder->failure))
        forwarder->has_failed = true;
    pthread_mutex_lock(&forwarder->lock);
    while (forwarder->waiting_bytes > WAITING_MAX_BYTES && !forwarder->has_failed)
        pthread_cond_wait(&forwarder->changed, &forwarder->lock);
    if (forwarder->has_failed) {
        buffer_free(&parcel.payload);
    } else {
        *array_push(&forwarder->waiting) = parcel;
        forwarder->waiting_bytes += sizeof parcel + parcel.payload.size;
        forwarder->given++;
        eventfd_write(forwarder->wake_fd, 1);
    }
    return unlock(forwarder, err);
}

int forwarder_put(struct forwarder *forwarder, struct outlet *outlet, struct buffer *bytes,
                  struct error *err)
{
    struct parcel parcel = {{FRAME_DATA, .position = outlet->position, .stream = outlet->label},
                            *bytes};

    if (!bytes->size)
        return 0;
    outlet->position += bytes->size;
    *bytes = (struct buffer){};
    return give(forwarder, parcel, err);
}

void forwarder_mark(struct forwarder *forwarder, int64_t time)
{
    struct error told_later;

    if (forwarder->given && time > forwarder->watermark)
        give(forwarder, (struct parcel){{FRAME_WATERMARK, .time = forwarder->watermark = time}},
             &told_later);
}

int forwarder_await(struct forwarder *forwarder, struct timespec deadline, struct error *err)
{
    pthread_mutex_lock(&forwarder->lock);
    while (
        forwarder->durable < forwarder->given && !forwarder->has_failed &&
        !pthread_cond_clockwait(&forwarder->changed, &forwarder->lock, CLOCK_MONOTONIC, &deadline))
        continue;
    bool is_durable = forwarder->durable == forwarder->given;

    return unlock(forwarder, err) ? -1 : is_durable;
}

int forwarder_finish(struct forwarder *forwarder, bool is_whole, struct error *err)
{
    if (!forwarder)
        return 0;
    if (forwarder->given) {
        if (is_whole)
            give(forwarder, (struct parcel){{FRAME_CLOSE}}, err);
        pthread_mutex_lock(&forwarder->lock);
        forwarder->is_ending = true;
        pthread_mutex_unlock(&forwarder->lock);
        eventfd_write(forwarder->wake_fd, 1);
        pthread_join(forwarder->thread, nullptr);
    }
    int status = MIN(forwarder_await(forwarder, (struct timespec){}, err), 0);

    if (forwarder->wake_fd >= 0)
        close(forwarder->wake_fd);
    parcels_clear(&forwarder->waiting);
    json_decref(forwarder->description);
    free(forwarder);
    return status;
}
