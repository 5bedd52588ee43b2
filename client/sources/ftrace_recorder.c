#include "client/sources/ftrace_recorder.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "client/sources/ftrace_header.h"
#include "formats/ftrace/tasks.h"

enum { TICK_MS = 100, TICKS_IN_SECOND = 1000 / TICK_MS };

/*
 * An event is stamped before it can be read. A watermark trails the clock by far more than that
 * takes.
 */
enum { WATERMARK_LAG_MS = 200 };

/*
 * Past this the rings are left alone. They then overwrite their oldest events, and the kernel marks
 * that.
 */
enum { BACKLOG_MAX_BYTES = 128 << 20 };

struct outgoing {
    struct frame next; /* its position is how much has been queued */
    struct buffer unsent;
};

struct ftrace_recorder {
    const struct instance *instance;
    struct uplink *uplink;
    struct subbuffer_layout layout;

    int cpu_count;
    struct outgoing *rings;
    struct pollfd *fds; /* one to wake on, then one for each ring */
    bool trusts_poll;   /* until the next tick: older kernels wake a reader for every event */

    struct outgoing renames;
    struct tasks tasks;
    struct buffer saved_names;

    int64_t watermark, last_read_at; /* on the trace's clock */
    int64_t next_tick_ms;
    unsigned ticks;
};

static void send_unsent(struct ftrace_recorder *recorder, struct outgoing *stream,
                        size_t frame_size)
{
    for (struct reader r = reader_over(buffer_span(&stream->unsent), ORDER_UNKNOWN); r.left;) {
        struct span payload = read_span(&r, MIN(r.left, frame_size));

        uplink_put(recorder->uplink, stream->next, payload);
        stream->next.position += payload.size;
    }
    stream->unsent.size = 0;
}

/*
 * Reads until the ring is empty or has given all that happened before `now`. Returns the bytes, or
 * -1.
 */
static ssize_t drain_ring(struct ftrace_recorder *recorder, int cpu, int64_t now, struct error *err)
{
    struct outgoing *ring = &recorder->rings[cpu];
    size_t size = recorder->layout.size, frame_size = roundup(FRAME_USUAL_PLAIN_SIZE, size);
    ssize_t total = 0;

    for (bool is_behind = recorder->fds[1 + cpu].fd >= 0; is_behind; total += (ssize_t)size) {
        uint8_t *subbuffer = buffer_reserve(&ring->unsent, size);
        ssize_t got = read(recorder->fds[1 + cpu].fd, subbuffer, size);

        if (got == 0 || (got < 0 && errno == EAGAIN))
            break;
        if (got != (ssize_t)size)
            return got < 0 ? fail_errno(err, "reading CPU %d", cpu)
                           : fail(err, E_IO, "CPU %d gave part of a sub-buffer", cpu);
        is_behind = (int64_t)load_uint(subbuffer, 8, ORDER_NATIVE) < now;
        if ((ring->unsent.size += size) >= frame_size)
            send_unsent(recorder, ring, frame_size);
    }
    return total;
}

static ssize_t drain_rings(struct ftrace_recorder *recorder, bool only_ready, int64_t now,
                           struct error *err)
{
    ssize_t total = 0;

    for (int cpu = 0; cpu < recorder->cpu_count && total >= 0; cpu++) {
        ssize_t size =
            !only_ready || recorder->fds[1 + cpu].revents ? drain_ring(recorder, cpu, now, err) : 0;

        total = size < 0 ? -1 : total + size;
    }
    if (total > 0 && instance_now(recorder->instance, &recorder->last_read_at, err))
        return -1;
    return total;
}

/* A name that has changed since the last watermark holds from there on. */
static void queue_renames(struct ftrace_recorder *recorder)
{
    char *path = string_format("%s/saved_cmdlines", recorder->instance->tracefs);
    struct buffer names = {0};
    struct error ignored;

    file_read(path, &names, &ignored);
    bool has_changed = !span_equal(buffer_span(&names), buffer_span(&recorder->saved_names));

    for (struct reader r = reader_over(buffer_span(&names), ORDER_UNKNOWN);
         has_changed && r.left;) {
        struct span line = read_line(&r);

        if (tasks_save_line(&recorder->tasks, line))
            put_format(&recorder->renames.unsent, "%" PRId64 " %.*s\n", recorder->watermark,
                       (int)line.size, line.bytes);
    }
    send_unsent(recorder, &recorder->renames, FRAME_USUAL_PLAIN_SIZE);
    buffer_free(&recorder->saved_names);
    recorder->saved_names = names;
    free(path);
}

static void open_new_rings(struct ftrace_recorder *recorder)
{
    for (int cpu = 0; cpu < recorder->cpu_count; cpu++)
        if (recorder->fds[1 + cpu].fd < 0)
            recorder->fds[1 + cpu].fd = instance_open_ring(recorder->instance, cpu);
}

/* Whether some that were read may still lie beyond the watermark. */
static bool has_recent_events(const struct ftrace_recorder *recorder)
{
    return recorder->last_read_at >= recorder->watermark;
}

/* Queues every event before `now`, and the names of their tasks. */
static int flush(struct ftrace_recorder *recorder, int64_t now, struct error *err)
{
    if (drain_rings(recorder, false, now, err) < 0)
        return -1;
    for (int cpu = 0; cpu < recorder->cpu_count; cpu++)
        send_unsent(recorder, &recorder->rings[cpu], FRAME_MAX_PLAIN_SIZE);
    if (has_recent_events(recorder))
        queue_renames(recorder);
    return 0;
}

static int tick(struct ftrace_recorder *recorder, struct error *err)
{
    bool is_new_second = recorder->ticks++ % TICKS_IN_SECOND == 0;
    int64_t now;

    if (is_new_second)
        open_new_rings(recorder);
    if (instance_now(recorder->instance, &now, err) || flush(recorder, now, err))
        return -1;
    if (is_new_second || has_recent_events(recorder)) {
        recorder->watermark = MAX(recorder->watermark, now - WATERMARK_LAG_MS * NS_PER_MS);
        uplink_put(recorder->uplink, (struct frame){FRAME_WATERMARK, .time = recorder->watermark},
                   span_of("", 0));
    }
    return 0;
}

int ftrace_recorder_step(struct ftrace_recorder *recorder, int wake_fd, struct error *err)
{
    bool has_room = uplink_backlog(recorder->uplink) < BACKLOG_MAX_BYTES;
    bool watches_rings = has_room && recorder->trusts_poll, is_any_ready = false;
    int64_t now;

    recorder->fds[0].fd = wake_fd;
    if (uplink_poll(recorder->uplink, recorder->fds, 1 + (watches_rings ? recorder->cpu_count : 0),
                    (int)MAX(recorder->next_tick_ms - clock_steady_ms(), 0), err))
        return -1;
    if (clock_steady_ms() >= recorder->next_tick_ms) {
        recorder->next_tick_ms = clock_steady_ms() + TICK_MS;
        recorder->trusts_poll = true;
        return has_room ? tick(recorder, err) : 0;
    }
    for (int cpu = 0; watches_rings && cpu < recorder->cpu_count; cpu++)
        is_any_ready |= recorder->fds[1 + cpu].revents;
    if (!is_any_ready)
        return 0;
    ssize_t size =
        instance_now(recorder->instance, &now, err) ? -1 : drain_rings(recorder, true, now, err);

    recorder->trusts_poll = size > (ssize_t)recorder->layout.size * 2;
    return size < 0 ? -1 : 0;
}

int ftrace_recorder_stop(struct ftrace_recorder *recorder, struct error *err)
{
    open_new_rings(recorder);
    return instance_write(recorder->instance, "tracing_on", "0", err)
               ? -1
               : flush(recorder, INT64_MAX, err);
}

static struct outgoing make_stream(const struct ftrace_recorder *recorder, enum content content,
                                   const char *name)
{
    struct outgoing stream = {
        {FRAME_DATA, .stream = {"", content, ORDER_NATIVE, recorder->layout.long_size}}};

    snprintf(stream.next.stream.name, sizeof stream.next.stream.name, "%s", name);
    return stream;
}

static int send_header(struct ftrace_recorder *recorder, const struct event_list *events,
                       struct error *err)
{
    struct outgoing header = make_stream(recorder, CONTENT_FTRACE_HEADER, "header");
    int status =
        ftrace_header_build(recorder->instance, &recorder->layout, events, &header.unsent, err);

    if (!status)
        send_unsent(recorder, &header, FRAME_USUAL_PLAIN_SIZE);
    buffer_free(&header.unsent);
    return status;
}

struct ftrace_recorder *ftrace_recorder_start(const struct instance *instance,
                                              const struct event_list *events,
                                              struct uplink *uplink, struct error *err)
{
    struct ftrace_recorder *recorder = allocate(1, sizeof *recorder);
    int status = instance_layout(instance, &recorder->layout, err);

    recorder->instance = instance;
    recorder->uplink = uplink;
    recorder->renames = make_stream(recorder, CONTENT_TASK_NAMES, "tasks");
    recorder->cpu_count = instance_cpu_count(instance);
    recorder->rings = allocate(recorder->cpu_count, sizeof *recorder->rings);
    recorder->fds = allocate(1 + recorder->cpu_count, sizeof *recorder->fds);
    recorder->fds[0].events = POLLIN;
    for (int cpu = 0; cpu < recorder->cpu_count; cpu++) {
        char name[16];

        snprintf(name, sizeof name, "cpu%d", cpu);
        recorder->rings[cpu] = make_stream(recorder, CONTENT_FTRACE_RING, name);
        recorder->fds[1 + cpu] = (struct pollfd){instance_open_ring(instance, cpu), POLLIN};
        if (recorder->fds[1 + cpu].fd < 0 && errno != ENODEV && errno != ENOENT)
            status = fail_errno(err, "opening the ring buffer of CPU %d", cpu);
    }
    if (!status && !send_header(recorder, events, err) &&
        !instance_write(instance, "tracing_on", "1", err))
        return recorder;
    ftrace_recorder_free(recorder);
    return NULL;
}

void ftrace_recorder_free(struct ftrace_recorder *recorder)
{
    if (!recorder)
        return;
    for (int cpu = 0; cpu < recorder->cpu_count; cpu++) {
        if (recorder->fds[1 + cpu].fd >= 0)
            close(recorder->fds[1 + cpu].fd);
        buffer_free(&recorder->rings[cpu].unsent);
    }
    free(recorder->rings);
    free(recorder->fds);
    buffer_free(&recorder->renames.unsent);
    buffer_free(&recorder->saved_names);
    tasks_clear(&recorder->tasks);
    free(recorder);
}
