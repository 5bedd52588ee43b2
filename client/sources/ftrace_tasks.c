#include "client/sources/ftrace_tasks.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"

/* Tasks mostly move while they are young, so one is looked up ever more rarely. */
enum { FIRST_INTERVAL_MS = 100, LONGEST_INTERVAL_MS = 5000 };

enum { CGROUP_MAX_BYTES = 900 };

#define FIRST_PID_NAMESPACE_INODE 0xEFFFFFFCU

struct lookup {
    int64_t due_ms, interval_ms;
};

static void tell(struct task_stream *stream, int64_t ts, struct span line)
{
    if (tasks_save_line(&stream->told, line))
        put_format(&stream->unsent, "%" PRId64 " %.*s\n", ts, (int)line.size, line.bytes);
}

void task_watch_open(struct task_watch *watch, const struct instance *instance)
{
    struct stat namespace;

    *watch = (struct task_watch){instance};
    watch->sees_cgroups =
        stat("/proc/self/ns/pid", &namespace) == 0 && namespace.st_ino == FIRST_PID_NAMESPACE_INODE;
}

static void close_stream(struct task_stream *stream)
{
    tasks_clear(&stream->told);
    buffer_free(&stream->unsent);
}

void task_watch_close(struct task_watch *watch)
{
    close_stream(&watch->names);
    close_stream(&watch->cgroups);
    buffer_free(&watch->saved_names);
    buffer_free(&watch->scratch);
    map_clear(&watch->schedule, NULL);
    arena_clear(&watch->memory);
}

/*
 * Each line is "ID:CONTROLLERS:PATH". The unified hierarchy comes last, so the last path that is
 * not the root is the best.
 */
static struct span choose_cgroup(struct span listing)
{
    struct span chosen = span_of_string("/");

    for (struct reader r = reader_over(listing, ORDER_UNKNOWN); r.left;) {
        struct span line = read_line(&r);
        const uint8_t *path = memchr(line.bytes, '/', line.size);

        if (path && path + 1 < line.bytes + line.size)
            chosen = span_of(path, MIN(line.bytes + line.size - path, CGROUP_MAX_BYTES));
    }
    return chosen;
}

static void look_up_cgroup(struct task_watch *watch, uint32_t tid)
{
    char path[32], line[CGROUP_MAX_BYTES + 16];
    struct error ignored;

    snprintf(path, sizeof path, "/proc/%" PRIu32 "/cgroup", tid);
    watch->scratch.size = 0;
    if (file_read(path, &watch->scratch, &ignored))
        return;
    struct span cgroup = choose_cgroup(buffer_span(&watch->scratch));

    snprintf(line, sizeof line, "%" PRIu32 " %.*s", tid, (int)cgroup.size, cgroup.bytes);
    tell(&watch->cgroups, watch->since_ts, span_of_string(line));
}

void task_watch_see(struct task_watch *watch, uint32_t tid)
{
    if (!tid || !watch->sees_cgroups)
        return;
    struct lookup *lookup = map_get(&watch->schedule, tid);

    if (!lookup)
        map_put(&watch->schedule, tid, lookup = arena_allocate(&watch->memory, sizeof *lookup));
    if (watch->now_ms < lookup->due_ms)
        return;
    lookup->interval_ms = MIN(MAX(2 * lookup->interval_ms, FIRST_INTERVAL_MS), LONGEST_INTERVAL_MS);
    lookup->due_ms = watch->now_ms + lookup->interval_ms;
    look_up_cgroup(watch, tid);
}

static void look_up_names(struct task_watch *watch)
{
    char *path = string_format("%s/saved_cmdlines", watch->instance->tracefs);
    struct buffer names = watch->scratch;
    struct error ignored;

    names.size = 0;
    file_read(path, &names, &ignored);
    bool has_changed = !span_equal(buffer_span(&names), buffer_span(&watch->saved_names));

    for (struct reader r = reader_over(buffer_span(&names), ORDER_UNKNOWN); has_changed && r.left;)
        tell(&watch->names, watch->since_ts, read_line(&r));
    watch->scratch = watch->saved_names;
    watch->saved_names = names;
    free(path);
}

static void send_stream(struct task_stream *stream, struct uplink *uplink,
                        struct stream_label label)
{
    uplink_put_stream(uplink, label, &stream->position, buffer_span(&stream->unsent));
    stream->unsent.size = 0;
}

void task_watch_send(struct task_watch *watch, struct uplink *uplink, unsigned word_size)
{
    look_up_names(watch);
    if (watch->sees_cgroups) /* the idle task, which /proc leaves out */
        tell(&watch->cgroups, watch->since_ts, span_of_string("0 /"));
    send_stream(&watch->names, uplink,
                (struct stream_label){"tasks", CONTENT_TASK_NAMES, ORDER_NATIVE, word_size});
    send_stream(&watch->cgroups, uplink,
                (struct stream_label){"cgroups", CONTENT_TASK_CGROUPS, ORDER_NATIVE, word_size});
}
