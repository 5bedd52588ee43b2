#include "client/sources/ftrace_recorder.h"

#include <fcntl.h>
#include <unistd.h>

#include "client/sources/ftrace_header.h"
#include "client/sources/ftrace_ring.h"

enum { USUAL_TICK_MS = 100, IDLE_WATERMARK_MS = 1000 };

/* An event is stamped before it can be read. A watermark trails the clock by far more than that. */
enum { WATERMARK_LAG_MS = 200 };

/* What is held in memory where there is no spool. */
enum { BACKLOG_MAX_BYTES = 128 << 20 };

struct ftrace_recorder {
    struct ftrace_source source;
    struct ring_feed_context context;

    int cpu_count, turn; /* the latter is the ring that is read next */
    struct ring_feed *rings;
    struct pollfd *fds; /* one to wake on, then one for each ring */
    bool trusts_poll;   /* until the next tick: older kernels wake a reader for every event */
    bool is_ending;

    int64_t watermark; /* on the trace's clock */
    int64_t next_tick_ms, next_second_ms;
};

static void commit(struct ftrace_recorder *recorder)
{
    const struct task_watch *tasks = &recorder->context.tasks;

    if (!uplink_egress(recorder->context.uplink)->spool)
        return;
    json_t *rings = json_array();

    for (int cpu = 0; cpu < recorder->cpu_count; cpu++)
        json_array_append_new(rings, ring_feed_state(&recorder->rings[cpu]));
    uplink_commit(recorder->context.uplink, json_pack("{so sI sI}", "rings", rings, "names",
                                                      (json_int_t)tasks->names.position, "cgroups",
                                                      (json_int_t)tasks->cgroups.position));
}

/* An overrun that follows a full spool is that spool's doing. */
static bool has_room(struct ftrace_recorder *recorder)
{
    struct uplink *uplink = recorder->context.uplink;

    if (!uplink_egress(uplink)->spool)
        return recorder->is_ending || uplink_backlog(uplink) < BACKLOG_MAX_BYTES;
    if (!uplink_is_full(uplink))
        return true;
    for (int cpu = 0; cpu < recorder->cpu_count; cpu++)
        if (recorder->rings[cpu].cause == LOSS_RING_OVERRUN)
            recorder->rings[cpu].cause = LOSS_SPOOL_OVERFLOW;
    return false;
}

/*
 * The rings take turns, a frame at a time, until they reach `until_ts` or there is no room. Returns
 * the bytes, or -1.
 */
static ssize_t read_rings(struct ftrace_recorder *recorder, bool only_ready, int64_t until_ts,
                          struct error *err)
{
    ssize_t total = 0;

    recorder->context.tasks.now_ms = clock_steady_ms();
    recorder->context.tasks.since_ts = recorder->watermark;
    for (int idle = 0; idle < recorder->cpu_count && has_room(recorder);) {
        struct ring_feed *ring = &recorder->rings[recorder->turn];
        bool is_due =
            ring->reached_ts < until_ts && (!only_ready || recorder->fds[1 + ring->cpu].revents);
        uint64_t position = ring->position;
        ssize_t size = is_due ? ring_feed_read(ring, until_ts, err) : 0;

        if (size < 0)
            return -1;
        total = MIN(total + size, INT32_MAX / 2);
        idle = is_due ? 0 : idle + 1;
        recorder->turn = (recorder->turn + 1) % recorder->cpu_count;
        if (ring->position > position)
            commit(recorder);
    }
    return total;
}

static void open_new_rings(struct ftrace_recorder *recorder)
{
    for (int cpu = 0; cpu < recorder->cpu_count; cpu++) {
        struct ring_feed *ring = &recorder->rings[cpu];

        if (ring->fd < 0)
            ring->fd = instance_open_ring(recorder->source.instance, cpu);
    }
}

/* The time before which every ring has been read. */
static int64_t reached_ts(const struct ftrace_recorder *recorder)
{
    int64_t least = INT64_MAX;

    for (int cpu = 0; cpu < recorder->cpu_count; cpu++)
        least = MIN(least, recorder->rings[cpu].reached_ts);
    return least;
}

/* Queues what has been read, and its tasks. Returns whether any lies beyond the watermark. */
static bool flush(struct ftrace_recorder *recorder)
{
    struct ring_feed_context *context = &recorder->context;
    bool has_recent_events = false;

    for (int cpu = 0; cpu < recorder->cpu_count; cpu++) {
        ring_feed_flush(&recorder->rings[cpu]);
        has_recent_events |= recorder->rings[cpu].read.last_ts >= recorder->watermark;
    }
    if (has_recent_events || recorder->is_ending)
        task_watch_send(&context->tasks, context->uplink, context->layout.long_size,
                        recorder->is_ending ? 0 : recorder->source.names_ms);
    return has_recent_events;
}

static void put_watermark(struct ftrace_recorder *recorder, int64_t ts)
{
    recorder->watermark = MAX(recorder->watermark, ts);
    uplink_put(recorder->context.uplink,
               (struct frame){FRAME_WATERMARK, .time = recorder->watermark}, span_of("", 0));
}

static int tick(struct ftrace_recorder *recorder, struct error *err)
{
    bool is_new_second = clock_steady_ms() >= recorder->next_second_ms;
    int64_t now;

    if (is_new_second) {
        recorder->next_second_ms = clock_steady_ms() + IDLE_WATERMARK_MS;
        open_new_rings(recorder);
    }
    if (instance_now(recorder->source.instance, &now, err) ||
        read_rings(recorder, false, now, err) < 0)
        return -1;
    if (flush(recorder) || is_new_second)
        put_watermark(recorder, reached_ts(recorder) - WATERMARK_LAG_MS * NS_PER_MS);
    commit(recorder);
    return 0;
}

static int read_ready_rings(struct ftrace_recorder *recorder, struct error *err)
{
    bool is_any_ready = false;
    int64_t now;

    for (int cpu = 0; cpu < recorder->cpu_count; cpu++)
        is_any_ready |= recorder->fds[1 + cpu].revents;
    if (!is_any_ready)
        return 0;
    ssize_t size = instance_now(recorder->source.instance, &now, err)
                       ? -1
                       : read_rings(recorder, true, now, err);

    recorder->trusts_poll = size > (ssize_t)recorder->context.layout.size * 2;
    commit(recorder);
    return size < 0 ? -1 : 0;
}

int ftrace_recorder_step(struct ftrace_recorder *recorder, int wake_fd, struct error *err)
{
    bool had_room = has_room(recorder), watches_rings = had_room && recorder->trusts_poll;

    recorder->fds[0] = (struct pollfd){wake_fd, POLLIN};
    for (const struct ring_feed *ring = recorder->rings;
         ring < recorder->rings + recorder->cpu_count; ring++)
        recorder->fds[1 + ring->cpu] = (struct pollfd){ring->is_absent ? -1 : ring->fd, POLLIN};
    if (uplink_poll(recorder->context.uplink, recorder->fds,
                    1 + (watches_rings ? recorder->cpu_count : 0),
                    (int)MAX(recorder->next_tick_ms - clock_steady_ms(), 0), err))
        return -1;
    if (clock_steady_ms() < recorder->next_tick_ms && (had_room || !has_room(recorder)))
        return watches_rings ? read_ready_rings(recorder, err) : 0;
    recorder->next_tick_ms = clock_steady_ms() + recorder->source.tick_ms;
    recorder->trusts_poll = true;
    return has_room(recorder) ? tick(recorder, err) : 0;
}

/* Returns 1 once all before `until_ts` is read, 0 if it was told to quit first, or -1. */
static int read_patiently(struct ftrace_recorder *recorder, int64_t until_ts, int quit_fd,
                          struct error *err)
{
    struct pollfd quit = {quit_fd, POLLIN};

    recorder->is_ending = true;
    open_new_rings(recorder);
    while (read_rings(recorder, false, until_ts, err) >= 0) {
        commit(recorder);
        if (reached_ts(recorder) >= until_ts || quit.revents)
            return reached_ts(recorder) >= until_ts;
        if (uplink_poll(recorder->context.uplink, &quit, 1, USUAL_TICK_MS, err))
            break;
    }
    return -1;
}

static int finish(struct ftrace_recorder *recorder, bool is_off, int quit_fd, struct error *err)
{
    int64_t now;
    int is_whole = instance_now(recorder->source.instance, &now, err)
                       ? -1
                       : read_patiently(recorder, is_off ? INT64_MAX : now, quit_fd, err);

    for (int cpu = 0; cpu < recorder->cpu_count && is_whole >= 0 && (is_off || !is_whole); cpu++)
        if (ring_feed_settle(&recorder->rings[cpu], now, err))
            return -1;
    if (is_whole < 0)
        return -1;
    flush(recorder);
    put_watermark(recorder, now + 1000); /* the clock was read to a microsecond */
    commit(recorder);
    return 0;
}

int ftrace_recorder_catch_up(struct ftrace_recorder *recorder, int quit_fd, struct error *err)
{
    return finish(recorder, false, quit_fd, err);
}

int ftrace_recorder_stop(struct ftrace_recorder *recorder, int quit_fd, struct error *err)
{
    return instance_write(recorder->source.instance, "tracing_on", "0", err)
               ? -1
               : finish(recorder, true, quit_fd, err);
}

uint64_t ftrace_recorder_events(const struct ftrace_recorder *recorder)
{
    uint64_t count = 0;

    for (int cpu = 0; cpu < recorder->cpu_count; cpu++)
        count += recorder->rings[cpu].read.events;
    return count;
}

/* A frame at a time, since there are megabytes. Where the file is hidden, there are no names. */
static void send_kallsyms(struct uplink *uplink, struct buffer *piece)
{
    int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
    uint64_t position = 0;

    for (ssize_t got = fd >= 0; got > 0;) {
        for (piece->size = 0; got > 0 && piece->size < FRAME_USUAL_PLAIN_SIZE;
             piece->size += MAX(got, 0))
            got = read(fd, buffer_reserve(piece, FRAME_USUAL_PLAIN_SIZE),
                       FRAME_USUAL_PLAIN_SIZE - piece->size);
        uplink_put_stream(uplink, (struct stream_label){"kallsyms", CONTENT_KALLSYMS}, &position,
                          buffer_span(piece));
    }
    if (fd >= 0)
        close(fd);
}

static int begin_trace(struct ftrace_recorder *recorder, struct error *err)
{
    struct ring_feed_context *context = &recorder->context;
    struct stream_label label = {"header", CONTENT_FTRACE_HEADER, ORDER_NATIVE,
                                 context->layout.long_size};
    struct buffer bytes = {};
    int status = ftrace_header_build(context->instance, &context->layout, recorder->source.events,
                                     &bytes, err);

    if (!status) {
        uplink_put_stream(context->uplink, label, &(uint64_t){}, buffer_span(&bytes));
        send_kallsyms(context->uplink, &bytes);
        uplink_note(context->uplink, json_pack("{sb}", "counts_overruns", true));
        task_watch_send(&context->tasks, context->uplink, context->layout.long_size, INT_MAX);
        commit(recorder);
    }
    buffer_free(&bytes);
    return status;
}

int ftrace_recorder_switch(struct ftrace_recorder *recorder, struct uplink *uplink,
                           struct error *err)
{
    flush(recorder);
    commit(recorder);
    for (int cpu = 0; cpu < recorder->cpu_count; cpu++)
        if (ring_feed_restart(&recorder->rings[cpu], err))
            return -1;
    task_watch_close(&recorder->context.tasks);
    task_watch_open(&recorder->context.tasks, recorder->source.instance);
    recorder->context.uplink = uplink;
    return begin_trace(recorder, err);
}

/* `state` is the uplink's, or NULL. */
static int open_rings(struct ftrace_recorder *recorder, json_t *state, struct error *err)
{
    struct ring_feed_context *context = &recorder->context;

    context->tasks.names.position = json_integer_at(state, "names");
    context->tasks.cgroups.position = json_integer_at(state, "cgroups");
    if (instance_layout(context->instance, &context->layout, err))
        return -1;
    for (int cpu = 0; cpu < recorder->cpu_count; cpu++)
        if (ring_feed_open(&recorder->rings[cpu], context, cpu,
                           json_array_get(json_object_get(state, "rings"), cpu), err))
            return -1;
    return 0;
}

struct ftrace_recorder *ftrace_recorder_start(struct ftrace_source source, struct uplink *uplink,
                                              struct error *err)
{
    struct ftrace_recorder *recorder = allocate(1, sizeof *recorder);
    json_t *state = uplink_state(uplink);

    source.tick_ms = source.tick_ms ?: USUAL_TICK_MS;
    *recorder =
        (struct ftrace_recorder){source,
                                 {source.instance, .uplink = uplink, .from_ts = source.from_ts},
                                 instance_cpu_count(source.instance),
                                 .watermark = MAX(uplink_watermark(uplink), 0)};
    recorder->rings = allocate(recorder->cpu_count, sizeof *recorder->rings);
    recorder->fds = allocate(1 + recorder->cpu_count, sizeof *recorder->fds);
    task_watch_open(&recorder->context.tasks, source.instance);
    if (!open_rings(recorder, state, err) && (state || !begin_trace(recorder, err)) &&
        !instance_write(source.instance, "tracing_on", "1", err))
        return recorder;
    ftrace_recorder_free(recorder);
    return nullptr;
}

void ftrace_recorder_free(struct ftrace_recorder *recorder)
{
    if (!recorder)
        return;
    for (int cpu = 0; cpu < recorder->cpu_count; cpu++)
        ring_feed_close(&recorder->rings[cpu]);
    task_watch_close(&recorder->context.tasks);
    free(recorder->rings);
    free(recorder->fds);
    free(recorder);
}
