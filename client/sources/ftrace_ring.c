#include "client/sources/ftrace_ring.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

static struct stream_label label_of(const struct ring_feed *ring)
{
    struct stream_label label = {"", CONTENT_FTRACE_RING, ORDER_NATIVE,
                                 ring->context->layout.long_size};

    snprintf(label.name, sizeof label.name, "cpu%d", ring->cpu);
    return label;
}

static void open_gap(struct ring_feed *ring, int64_t to_ts)
{
    ring->gap_from = ring->has_gap ? ring->gap_from : ring->read.last_ts;
    ring->gap_to = to_ts;
    ring->has_gap = true;
}

/* How many events have left the ring unaccounted for; and how many are still in it. */
static int count_missing(struct ring_feed *ring, uint64_t *missing, uint64_t *held,
                         struct error *err)
{
    struct ring_counters counters;
    int64_t now_ts;

    if (instance_count(ring->context->instance, ring->cpu, &counters, err))
        return -1;
    int64_t difference = (int64_t)widen(counters.gone - ring->read.events - ring->excused,
                                        ring->context->layout.long_size, true);

    /* The ring was emptied and its counters reset, as a module's removal does. */
    if (difference < 0) {
        ring->excused += difference;
        if (instance_now(ring->context->instance, &now_ts, err))
            return -1;
        open_gap(ring, now_ts);
    }
    *missing = MAX(difference, 0);
    *held = counters.held;
    return 0;
}

/* Of a gap that began before the recording, there is no telling how many events fell within it. */
static void note_gap(struct ring_feed *ring, uint64_t count)
{
    int64_t from_ts = ring->context->from_ts;

    if (ring->gap_to > from_ts)
        uplink_note_loss(ring->context->uplink,
                         (struct loss){ring->cause, label_of(ring).name,
                                       MAX(ring->gap_from, from_ts), ring->gap_to,
                                       ring->gap_from >= from_ts ? count : 0});
    ring->excused += count;
    ring->has_gap = ring->awaits_gap_end = false;
}

/* The sub-buffer then starts with the event that `walk` is at. */
static void drop_passed_events(const struct subbuffer_layout *layout, uint8_t *bytes,
                               const struct subbuffer *walk)
{
    size_t size = walk->end - walk->next;

    store_uint(bytes, walk->time, 8, ORDER_NATIVE);
    store_uint(bytes + 8, size, layout->long_size, ORDER_NATIVE);
    memmove(bytes + layout->data_offset, walk->next, size);
    memset(bytes + layout->data_offset + size, 0, layout->size - layout->data_offset - size);
}

/* Returns 1 if any of it is to be sent, 0, or -1. */
static int take_subbuffer(struct ring_feed *ring, uint8_t *bytes, struct error *err)
{
    struct ring_feed_context *context = ring->context;
    struct subbuffer walk, kept;
    struct raw_event event;
    uint32_t last_tid = 0;

    if (subbuffer_open(&walk, &context->layout, span_of(bytes, context->layout.size), err))
        return -1;
    if (walk.follows_loss || ring->awaits_gap_end)
        open_gap(ring, (int64_t)walk.time);
    ring->awaits_gap_end = false;
    for (kept = walk; subbuffer_peek(&walk, ORDER_NATIVE, &event) == SUBBUFFER_EVENT;) {
        uint32_t tid = load_uint(event.payload + COMMON_PID_OFFSET, 4, ORDER_NATIVE);

        subbuffer_pass(&walk, &event);
        ring->read = (struct ring_tally){ring->read.events + 1, (int64_t)event.time};
        if ((int64_t)event.time < context->from_ts)
            kept = walk;
        else if (tid && tid != last_tid)
            task_watch_see(&context->tasks, last_tid = tid, ring->read.last_ts);
    }
    if (kept.next > bytes + context->layout.data_offset)
        drop_passed_events(&context->layout, bytes, &kept);
    return ring->read.last_ts >= context->from_ts;
}

void ring_feed_flush(struct ring_feed *ring)
{
    if (ring->unsent.size)
        uplink_put(ring->context->uplink,
                   (struct frame){FRAME_DATA, .position = ring->position, .stream = label_of(ring)},
                   buffer_span(&ring->unsent));
    ring->position += ring->unsent.size;
    ring->unsent.size = 0;
    ring->queued = ring->read;
}

/* Returns 1 if there was a sub-buffer, 0, or -1. */
static int read_subbuffer(struct ring_feed *ring, struct error *err)
{
    size_t size = ring->context->layout.size;
    uint8_t *bytes = buffer_reserve(&ring->unsent, size);
    ssize_t got = ring->fd < 0 ? 0 : read(ring->fd, bytes, size);

    ring->is_absent = ring->fd < 0 || (got < 0 && errno == ENODEV);
    if (ring->is_absent || got == 0 || (got < 0 && errno == EAGAIN))
        return 0;
    if (got != (ssize_t)size)
        return got < 0 ? fail_errno(err, "reading CPU %d", ring->cpu)
                       : fail(err, E_IO, "CPU %d gave part of a sub-buffer", ring->cpu);
    int is_kept = take_subbuffer(ring, bytes, err);

    ring->unsent.size += is_kept > 0 ? size : 0;
    return is_kept < 0 ? -1 : 1;
}

ssize_t ring_feed_read(struct ring_feed *ring, int64_t until_ts, struct error *err)
{
    size_t before = ring->unsent.size;
    uint64_t missing, held;

    while (ring->reached_ts < until_ts && ring->unsent.size < FRAME_USUAL_PLAIN_SIZE) {
        int found = read_subbuffer(ring, err);

        if (found < 0)
            return -1;
        ring->reached_ts = found ? MIN(ring->read.last_ts, until_ts) : until_ts;
    }
    ssize_t size = (ssize_t)(ring->unsent.size - before);

    if (ring->has_gap && count_missing(ring, &missing, &held, err))
        return -1;
    if (ring->has_gap)
        note_gap(ring, missing);
    if (ring->reached_ts >= until_ts)
        ring->cause = LOSS_RING_OVERRUN;
    if (ring->unsent.size >= FRAME_USUAL_PLAIN_SIZE)
        ring_feed_flush(ring);
    return size;
}

int ring_feed_settle(struct ring_feed *ring, int64_t now_ts, struct error *err)
{
    uint64_t missing, held;

    if (count_missing(ring, &missing, &held, err))
        return -1;
    if (missing + held || ring->has_gap) {
        open_gap(ring, now_ts);
        note_gap(ring, missing + held);
    }
    return 0;
}

int ring_feed_restart(struct ring_feed *ring, struct error *err)
{
    uint64_t missing, held;

    ring->position = 0;
    return count_missing(ring, &missing, &held, err);
}

json_t *ring_feed_state(const struct ring_feed *ring)
{
    return json_pack("[IIII]", (json_int_t)ring->position, (json_int_t)ring->queued.events,
                     (json_int_t)ring->queued.last_ts, (json_int_t)ring->excused);
}

/* What the last process read and did not spool is lost, and so is what was overwritten since. */
static int restore(struct ring_feed *ring, json_t *state, int64_t now_ts, struct error *err)
{
    json_int_t position, events, last_ts, excused;
    uint64_t missing, held;

    if (json_unpack(state, "[IIII]", &position, &events, &last_ts, &excused))
        return fail(err, E_DAMAGED, "the spool's checkpoint is malformed");
    ring->position = position;
    ring->read = ring->queued = (struct ring_tally){events, last_ts};
    ring->excused = excused;
    ring->cause = LOSS_AGENT_DOWN;
    if (count_missing(ring, &missing, &held, err))
        return -1;
    if ((ring->awaits_gap_end = missing))
        open_gap(ring, now_ts);
    return 0;
}

int ring_feed_open(struct ring_feed *ring, struct ring_feed_context *context, int cpu,
                   json_t *state, struct error *err)
{
    uint64_t held;
    int64_t now_ts;

    *ring = (struct ring_feed){context, cpu, instance_open_ring(context->instance, cpu),
                               .cause = LOSS_RING_OVERRUN};
    if (ring->fd < 0 && errno != ENODEV && errno != ENOENT)
        return fail_errno(err, "opening the ring buffer of CPU %d", cpu);
    if (instance_now(context->instance, &now_ts, err))
        return -1;
    if (state)
        return restore(ring, state, now_ts, err);
    ring->read.last_ts = ring->queued.last_ts = context->from_ts ? 0 : now_ts;
    return count_missing(ring, &ring->excused, &held, err);
}

void ring_feed_close(struct ring_feed *ring)
{
    if (ring->context && ring->fd >= 0)
        close(ring->fd);
    buffer_free(&ring->unsent);
}
