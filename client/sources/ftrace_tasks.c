#include "client/sources/ftrace_tasks.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"

/* Tasks mostly move while they are young, so one is looked up ever more rarely. */
enum { FIRST_INTERVAL_MS = 100, LONGEST_INTERVAL_MS = 5000 };

/* The kernel saves a task's name when it is switched out, and a new one is soon renamed by exec. */
enum { NEWCOMER_MS = 600 };

enum { CGROUP_MAX_BYTES = 900, FORGET_AFTER_S = 30 };

static constexpr uint32_t FIRST_PID_NAMESPACE_INODE = 0xEFFFFFFCU;

struct sighting {
    int64_t ts;
    int64_t due_ms, interval_ms; /* of looking up its cgroup */
};

static void tell(struct task_stream *stream, int64_t ts, struct span line)
{
    if (tasks_save_line(&stream->told, line))
        put_format(&stream->unsent, "%" PRId64 " %.*s\n", ts, (int)line.size, line.bytes);
}

static bool records_every_switch(const struct instance *instance)
{
    struct buffer settings = {};
    struct error ignored;

    instance_read(instance, "events/sched/sched_switch/enable", &settings, &ignored);
    instance_read(instance, "events/sched/sched_switch/filter", &settings, &ignored);
    bool does = strcmp(buffer_string(&settings), "1\nnone\n") == 0;

    buffer_free(&settings);
    return does;
}

void task_watch_open(struct task_watch *watch, const struct instance *instance)
{
    struct stat namespace;

    *watch = (struct task_watch){instance, .has_switches = records_every_switch(instance)};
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
    buffer_free(&watch->scratch);
    map_clear(&watch->seen, free);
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

void task_watch_see(struct task_watch *watch, uint32_t tid, int64_t ts)
{
    struct sighting *last = map_get(&watch->seen, tid);

    if (!last) {
        map_put(&watch->seen, tid, last = allocate(1, sizeof *last));
        watch->newcomer_ms = watch->now_ms;
    }
    last->ts = MAX(last->ts, ts);
    if (!watch->sees_cgroups || watch->now_ms < last->due_ms)
        return;
    last->interval_ms = MIN(MAX(2 * last->interval_ms, FIRST_INTERVAL_MS), LONGEST_INTERVAL_MS);
    last->due_ms = watch->now_ms + last->interval_ms;
    look_up_cgroup(watch, tid);
}

static void look_up_names(struct task_watch *watch)
{
    char *path = string_format("%s/saved_cmdlines", watch->instance->tracefs);
    struct error ignored;

    watch->names_read_ms = watch->now_ms;
    watch->scratch.size = 0;
    file_read(path, &watch->scratch, &ignored);
    for (struct reader r = reader_over(buffer_span(&watch->scratch), ORDER_UNKNOWN); r.left;) {
        struct span line = read_line(&r);
        struct reader start = reader_over(line, ORDER_UNKNOWN);

        if (map_get(&watch->seen, read_digits(&start, 10)))
            tell(&watch->names, watch->since_ts, line);
    }
    free(path);
}

static void forget(struct task_stream *stream, int64_t ts, uint32_t tid)
{
    tasks_forget(&stream->told, tid);
    put_format(&stream->unsent, "%" PRId64 " %" PRIu32 "\n", ts, tid);
}

/* A task that comes back is a newcomer, and is told of afresh. */
static void forget_quiet_tasks(struct task_watch *watch)
{
    struct map kept = {};
    size_t position = 0;

    for (struct map_entry *entry; (entry = map_next(&watch->seen, &position));) {
        if (((struct sighting *)entry->value)->ts >= watch->swept_ts) {
            map_put(&kept, entry->key, entry->value);
            continue;
        }
        forget(&watch->names, watch->since_ts, entry->key);
        if (watch->sees_cgroups)
            forget(&watch->cgroups, watch->since_ts, entry->key);
        free(entry->value);
    }
    map_clear(&watch->seen, nullptr);
    watch->seen = kept;
    watch->swept_ts = watch->since_ts;
}

static void send_stream(struct task_stream *stream, struct uplink *uplink,
                        struct stream_label label)
{
    uplink_put_stream(uplink, label, &stream->position, buffer_span(&stream->unsent));
    stream->unsent.size = 0;
}

void task_watch_send(struct task_watch *watch, struct uplink *uplink, unsigned word_size,
                     int stale_ms)
{
    if ((!watch->has_switches && watch->now_ms - watch->newcomer_ms < NEWCOMER_MS) ||
        watch->now_ms - watch->names_read_ms >= stale_ms)
        look_up_names(watch);
    if (watch->since_ts - watch->swept_ts >= FORGET_AFTER_S * NS_PER_S)
        forget_quiet_tasks(watch);
    if (watch->sees_cgroups) /* the idle task, which /proc leaves out */
        tell(&watch->cgroups, watch->since_ts, span_of_string("0 /"));
    send_stream(&watch->names, uplink,
                (struct stream_label){"tasks", CONTENT_TASK_NAMES, ORDER_NATIVE, word_size});
    send_stream(&watch->cgroups, uplink,
                (struct stream_label){"cgroups", CONTENT_TASK_CGROUPS, ORDER_NATIVE, word_size});
}
