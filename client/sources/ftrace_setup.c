#include "client/sources/ftrace_setup.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"

enum { ALL_RINGS_KIB = 256 << 10, LEAST_RING_KIB = 1 << 10, MOST_RING_KIB = 16 << 10 };

/* Flags that are simply written to a file, in the order that the kernel needs. */
static const struct {
    const char *flag, *file, *value; /* the value is the flag's own if this is NULL */
} settings[] = {
    {"clock", "trace_clock"},          {"cpumask", "tracing_cpumask"},
    {"function", "set_ftrace_filter"}, {"notrace", "set_ftrace_notrace"},
    {"plugin", "current_tracer"},      {"stack", "trace_options", "stacktrace"},
    {"option", "trace_options"},
};

/* These reach outside the instance, or would let events go missing without a mark. */
static const char *const refused_options[] = {"trace_printk_dest", "nooverwrite",
                                              "nodisable_on_free"};

static int check_flags(const struct arguments *arguments, pid_t workload, struct error *err)
{
    int64_t number;

    if (!argument(arguments, "event") && !argument(arguments, "plugin"))
        return fail(err, E_INVALID, "say what to record, as in -e sched or -p function");
    if (argument(arguments, "only-command") && !workload)
        return fail(err, E_INVALID, "-F needs a COMMAND");
    if (argument(arguments, "children") && !argument(arguments, "only-command") &&
        !argument(arguments, "pid"))
        return fail(err, E_INVALID, "-c needs -F or -P");
    array_each (flag, &arguments->flags) {
        if ((strcmp(flag->name, "pid") == 0 || strcmp(flag->name, "buffer") == 0) &&
            (!parse_integer(flag->value, &number) || number < 1))
            return fail(err, E_INVALID, "--%s takes a positive number", flag->name);
        for (size_t i = 0; i < COUNT_OF(refused_options); i++)
            if (strcmp(flag->name, "option") == 0 && strcmp(flag->value, refused_options[i]) == 0)
                return fail(err, E_INVALID, "the option %s cannot be used here", flag->value);
    }
    return 0;
}

static int write_number(const struct instance *instance, const char *file, long number,
                        struct error *err)
{
    char text[24];

    snprintf(text, sizeof text, "%ld", number);
    return instance_write(instance, file, text, err);
}

/* Reads the pid in the first event of a ring, if it has one. */
static void take_first_pid(int ring, const struct subbuffer_layout *layout, pid_t *pid)
{
    uint8_t *bytes = allocate(layout->size, 1);
    struct subbuffer subbuffer;
    struct raw_event event;
    struct error ignored;

    if (read(ring, bytes, layout->size) > 0 &&
        subbuffer_open(&subbuffer, layout, span_of(bytes, layout->size), &ignored) == 0 &&
        subbuffer_peek(&subbuffer, layout->order, &event) == SUBBUFFER_EVENT)
        *pid = (pid_t)load_uint(event.payload + COMMON_PID_OFFSET, 4, layout->order);
    free(bytes);
}

/* In a container the kernel knows this process by another pid. A marker of our own shows which. */
static int find_own_kernel_pid(const struct instance *instance, pid_t *pid, struct error *err)
{
    struct subbuffer_layout layout;

    if (instance_layout(instance, &layout, err) ||
        instance_write(instance, "tracing_on", "1", err) ||
        instance_write(instance, "trace_marker", "who", err) ||
        instance_write(instance, "tracing_on", "0", err))
        return -1;
    *pid = gettid();
    for (int cpu = 0, count = instance_cpu_count(instance); cpu < count; cpu++) {
        int ring = instance_open_ring(instance, cpu);

        if (ring >= 0) {
            take_first_pid(ring, &layout, pid);
            close(ring);
        }
    }
    return 0;
}

/* Events have their lists of tasks, and the function tracer has its own. */
struct task_lists {
    const char *only, *except, *inherit_option;
};

static int fill_task_lists(const struct instance *instance, const struct task_lists *lists,
                           const struct arguments *arguments, pid_t workload, pid_t own,
                           struct error *err)
{
    bool is_narrow = argument(arguments, "only-command") || argument(arguments, "pid");

    if (is_narrow && own != gettid())
        return fail(err, E_INVALID,
                    "-F and -P need the host's pids, and this is a container with its own");
    if ((!is_narrow || argument(arguments, "children")) &&
        instance_write(instance, "trace_options", lists->inherit_option, err))
        return -1;
    array_each (flag, &arguments->flags)
        if (strcmp(flag->name, "pid") == 0 &&
            instance_write(instance, lists->only, flag->value, err))
            return -1;
    if (argument(arguments, "only-command") && write_number(instance, lists->only, workload, err))
        return -1;
    /* Before Linux 5.7 there is no such list. */
    return write_number(instance, lists->except, own, err) && errno != ENOENT ? -1 : 0;
}

static int filter_tasks(const struct instance *instance, const struct arguments *arguments,
                        pid_t workload, struct error *err)
{
    static const struct task_lists events = {"set_event_pid", "set_event_notrace_pid",
                                             "event-fork"},
                                   functions = {"set_ftrace_pid", "set_ftrace_notrace_pid",
                                                "function-fork"};
    pid_t own;

    if (find_own_kernel_pid(instance, &own, err) ||
        fill_task_lists(instance, &events, arguments, workload, own, err))
        return -1;
    return argument(arguments, "plugin")
               ? fill_task_lists(instance, &functions, arguments, workload, own, err)
               : 0;
}

static int apply_settings(const struct instance *instance, const struct arguments *arguments,
                          struct error *err)
{
    const char *size = argument(arguments, "buffer");
    long usual_kib =
        MIN(MAX(ALL_RINGS_KIB / sysconf(_SC_NPROCESSORS_ONLN), LEAST_RING_KIB), MOST_RING_KIB);

    if (instance_write(instance, "trace_clock", "mono", err) ||
        instance_write(instance, "trace_options", "overwrite", err) ||
        write_number(instance, "buffer_size_kb", size ? strtol(size, nullptr, 10) : usual_kib,
                     err) ||
        (instance_write(instance, "buffer_percent", "10", err) && errno != ENOENT))
        return -1;
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        array_each (flag, &arguments->flags)
            if (strcmp(flag->name, settings[i].flag) == 0 &&
                instance_write(instance, settings[i].file,
                               settings[i].value ? settings[i].value : flag->value, err))
                return -1;
    return 0;
}

int ftrace_setup(const struct instance *instance, const struct arguments *arguments, pid_t workload,
                 struct event_list *enabled, struct error *err)
{
    if (check_flags(arguments, workload, err) || filter_tasks(instance, arguments, workload, err) ||
        apply_settings(instance, arguments, err))
        return -1;
    return ftrace_enable_events(instance, arguments, enabled, err);
}
