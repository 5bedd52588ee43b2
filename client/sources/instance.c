#include "client/sources/instance.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>
#include <tracefs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/state_files.h"
#include "client/output/display.h"

#define NAME_PREFIX "tracewell-"

enum { REMOVAL_TRIES = 20, REMOVAL_RETRY_US = 50000 };

static int find_tracefs(struct instance *instance, struct error *err)
{
    *instance = (struct instance){tracefs_tracing_dir(), .lock_fd = -1, .buffer_fd = -1};
    if (!instance->tracefs)
        return fail(err, E_IO,
                    "tracefs is not allowed here: it is not mounted, and mounting it needs root");
    return 0;
}

void instance_remove_unused(const char *name_pattern)
{
    char *pattern =
        string_format("%s/instances/%s", tracefs_tracing_dir() ?: "/nonexistent", name_pattern);
    glob_t found = {};

    glob(pattern, 0, nullptr, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        int fd = directory_lock(found.gl_pathv[i], LOCK_NB);

        if (fd >= 0) {
            close(fd);
            rmdir(found.gl_pathv[i]);
        }
    }
    globfree(&found);
    free(pattern);
}

/* Takes the name. Instances that match `stale` go first. */
static int make_directory(struct instance *instance, char *name, const char *stale,
                          struct error *err)
{
    char *instances = string_format("%s/instances", instance->tracefs);
    char *path = string_format("%s/%s", instances, instance->name = name);
    int lock = directory_lock(instances, 0), status = 0;

    instance_remove_unused(stale);
    if (mkdir(path, 0700)) {
        status = fail_errno(err, "tracefs is not allowed here (it needs root): %s", instances);
        free(path);
    } else {
        instance->path = path;
        instance->lock_fd = directory_lock(path, LOCK_NB);
    }
    if (lock >= 0)
        close(lock);
    free(instances);
    return status ? status : instance_write(instance, "tracing_on", "0", err);
}

int instance_create(struct instance *instance, struct error *err)
{
    if (find_tracefs(instance, err) ||
        make_directory(instance, string_format(NAME_PREFIX "%d-%08x", getpid(), arc4random()),
                       NAME_PREFIX "[0-9]*-????????", err))
        return -1;

    /* Even after SIGKILL, closing this file makes the kernel stop tracing and free the buffers. */
    instance->buffer_fd = instance_open(instance, "free_buffer", O_WRONLY);
    return instance_write(instance, "trace_options", "disable_on_free", err);
}

int instance_create_lasting(struct instance *instance, const char *name, struct error *err)
{
    return find_tracefs(instance, err) ? -1
                                       : make_directory(instance, string_copy(name), name, err);
}

bool instance_adopt(struct instance *instance, const char *name)
{
    struct error ignored;

    if (find_tracefs(instance, &ignored))
        return false;
    char *path = string_format("%s/instances/%s", instance->tracefs, name);

    if ((instance->lock_fd = directory_lock(path, LOCK_NB)) < 0) {
        free(path);
        return false;
    }
    instance->name = string_copy(name);
    instance->path = path;
    return true;
}

void instance_destroy(struct instance *instance)
{
    if (instance->path) {
        if (instance->buffer_fd >= 0)
            close(instance->buffer_fd);
        close(instance->lock_fd);
        for (int tries = 1; rmdir(instance->path) && errno != ENOENT; tries++) {
            if (tries == REMOVAL_TRIES) {
                notice("warning: %s remains, stopped: %s", instance->path, strerror(errno));
                break;
            }
            usleep(REMOVAL_RETRY_US);
        }
    }
    free(instance->name);
    free(instance->path);
    *instance = (struct instance){};
}

int instance_open(const struct instance *instance, const char *file, int flags)
{
    char *path = string_format("%s/%s", instance->path, file);
    int fd = open(path, flags | O_CLOEXEC);

    free(path);
    return fd;
}

int instance_read(const struct instance *instance, const char *file, struct buffer *out,
                  struct error *err)
{
    char *path = string_format("%s/%s", instance->path, file);
    int status = file_read(path, out, err);

    free(path);
    return status;
}

int instance_write(const struct instance *instance, const char *file, const char *text,
                   struct error *err)
{
    int fd = instance_open(instance, file, O_WRONLY | O_APPEND);
    char *line = string_format("%s\n", text);
    int status = fd < 0 || fd_write_all(fd, span_of_string(line))
                     ? fail_errno(err, "setting %s to \"%s\"", file, text)
                     : 0;

    if (fd >= 0)
        close(fd);
    free(line);
    return status;
}

int instance_layout(const struct instance *instance, struct subbuffer_layout *layout,
                    struct error *err)
{
    struct buffer text = {};

    layout->order = ORDER_NATIVE;
    bool failed = instance_read(instance, "events/header_page", &text, err) ||
                  subbuffer_layout_parse(buffer_span(&text), layout, err);

    buffer_free(&text);
    return failed ? -1 : 0;
}

int instance_cpu_count(const struct instance *instance)
{
    char *pattern = string_format("%s/per_cpu/cpu*", instance->path);
    glob_t found = {};
    long count = 0;

    glob(pattern, GLOB_NOSORT, nullptr, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        count = MAX(count, strtol(found.gl_pathv[i] + strlen(pattern) - 1, nullptr, 10) + 1);
    globfree(&found);
    free(pattern);
    return (int)count;
}

int instance_open_ring(const struct instance *instance, int cpu)
{
    char *file = string_format("per_cpu/cpu%d/trace_pipe_raw", cpu);
    int fd = instance_open(instance, file, O_RDONLY | O_NONBLOCK);

    free(file);
    return fd;
}

static uint64_t counter(const char *stats, const char *label)
{
    const char *line = strstr(stats, label);

    return line ? strtoull(line + strlen(label), nullptr, 10) : 0;
}

int instance_count(const struct instance *instance, int cpu, struct ring_counters *counters,
                   struct error *err)
{
    char *file = string_format("per_cpu/cpu%d/stats", cpu);
    struct buffer text = {};

    put_byte(&text, '\n');
    int status = instance_read(instance, file, &text, err);
    const char *stats = buffer_string(&text);

    counters->held = counter(stats, "\nentries:");
    counters->gone = counter(stats, "\nread events:") + counter(stats, "\noverrun:") +
                     counter(stats, "\ncommit overrun:") + counter(stats, "\ndropped events:");
    buffer_free(&text);
    free(file);
    return status;
}

int instance_now(const struct instance *instance, int64_t *ns, struct error *err)
{
    static const char label[] = "now ts:";
    struct buffer stats = {};
    int status = instance_read(instance, "per_cpu/cpu0/stats", &stats, err);
    char *next = strstr(buffer_string(&stats), label);
    int64_t seconds = next ? strtoll(next + strlen(label), &next, 10) : 0;

    if (!status && (!next || *next != '.'))
        status = fail(err, E_INVALID,
                      "the trace clock does not count nanoseconds: choose another, such as mono");
    *ns = status ? 0 : seconds * NS_PER_S + 1000 * strtoll(next + 1, nullptr, 10);
    buffer_free(&stats);
    return status;
}

/* The quickest of a few readings is the one that was least disturbed. */
int instance_wall_offset(const struct instance *instance, int64_t *offset_ns, struct error *err)
{
    int64_t quickest = INT64_MAX, now;

    for (int i = 0; i < 8; i++) {
        int64_t before = clock_now_ns(CLOCK_REALTIME);

        if (instance_now(instance, &now, err))
            return -1;
        int64_t taken = clock_now_ns(CLOCK_REALTIME) - before;

        if (taken < quickest)
            *offset_ns = before + (quickest = taken) / 2 - now;
    }
    return 0;
}
