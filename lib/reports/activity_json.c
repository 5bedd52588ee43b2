/* An activity as JSON. Tasks are listed once, and times count from the first bin, to keep it short.
 */
#include "reports/activity.h"

#include "base/clock.h"

struct writing {
    const struct activity *activity;
    struct buffer *out;
    bool quote_integers;
    json_t *tasks;
    struct map task_indexes; /* by tid and name: the index in `tasks`, as a JSON integer */
};

static void put_integer(const struct writing *writing, int64_t integer, bool is_known)
{
    put_value_json(writing->out, (struct value){is_known ? VALUE_INT : VALUE_NULL, false, integer},
                   writing->quote_integers);
}

static void put_time(const struct writing *writing, int64_t ts)
{
    put_integer(writing, (int64_t)((uint64_t)ts - (uint64_t)writing->activity->from),
                ts != TIME_UNKNOWN && ts != INT64_MAX);
}

static int64_t index_of_task(struct writing *writing, struct task task)
{
    uint64_t key = (uint64_t)(task.comm ? task.comm->number + 1 : 0) << 32 | (uint32_t)task.tid;

    if (!map_get(&writing->task_indexes, key)) {
        map_put(&writing->task_indexes, key,
                json_integer((json_int_t)json_array_size(writing->tasks)));
        json_array_append_new(writing->tasks,
                              json_pack("{si so?}", "tid", task.tid, "comm",
                                        task.comm ? json_text(text_span(task.comm)) : nullptr));
    }
    return json_integer_value(map_get(&writing->task_indexes, key));
}

typedef void put_bin_fn(struct writing *, const struct activity_bin *);

static void put_events(struct writing *writing, const struct activity_bin *bin)
{
    put_integer(writing, (int64_t)bin->events, true);
}

static void put_busy(struct writing *writing, const struct activity_bin *bin)
{
    put_integer(writing, (int64_t)bin->busy_ns, bin->is_known);
}

static void put_task(struct writing *writing, const struct activity_bin *bin)
{
    put_integer(writing, bin->task_ns ? index_of_task(writing, bin->task) : 0, bin->task_ns);
}

static void put_bins(struct writing *writing, const char *key, const struct activity_cpu *cpu,
                     put_bin_fn *put_bin)
{
    put_format(writing->out, ",\"%s\":[", key);
    for (size_t i = 0; i < writing->activity->bin_count; i++) {
        put_string(writing->out, i ? "," : "");
        put_bin(writing, &cpu->bins[i]);
    }
    put_byte(writing->out, ']');
}

static void put_range(const struct writing *writing, bool is_first, int64_t from, int64_t to)
{
    put_string(writing->out, is_first ? "{\"from\":" : ",{\"from\":");
    put_time(writing, from);
    put_string(writing->out, ",\"to\":");
    put_time(writing, to);
}

static void put_cpu(struct writing *writing, const struct activity_cpu *cpu)
{
    put_string(writing->out, "{\"cpu\":");
    put_integer(writing, cpu->number, cpu->number != NOT_RECORDED);
    put_bins(writing, "events", cpu, put_events);
    put_bins(writing, "busy", cpu, put_busy);
    put_bins(writing, "task", cpu, put_task);
    put_string(writing->out, ",\"runs\":[");
    array_each (run, &cpu->runs) {
        put_range(writing, run == cpu->runs.items, run->begin, run->end);
        put_string(writing->out, ",\"task\":");
        put_integer(writing, index_of_task(writing, run->task), true);
        put_byte(writing->out, '}');
    }
    put_string(writing->out, "]}");
}

static void put_gaps(const struct writing *writing)
{
    const struct activity *activity = writing->activity;
    size_t count = 0;

    array_each (gap, &activity->gaps.list) {
        if (gap->to < activity->from || gap->from >= activity->to)
            continue;
        put_range(writing, !count++, gap->from, gap->to);
        put_string(writing->out, ",\"cpu\":");
        put_integer(writing, gap->cpu, gap->cpu != CPU_ANY);
        put_byte(writing->out, '}');
    }
}

static void release_index(void *index)
{
    json_decref(index);
}

void put_activity(struct buffer *out, const struct activity *activity, const json_t *loss,
                  bool quote_integers)
{
    struct writing writing = {activity, out, quote_integers, json_array()};

    put_string(out, "{\"from\":");
    put_integer(&writing, activity->from, true);
    put_string(out, ",\"step\":");
    put_integer(&writing, (int64_t)activity->step_ns, true);
    put_string(out, ",\"bins\":");
    put_integer(&writing, (int64_t)activity->bin_count, true);
    put_format(out, ",\"has_switches\":%s,\"cpus\":[", activity->has_switches ? "true" : "false");
    array_each (cpu, &activity->cpus) {
        put_string(out, cpu == activity->cpus.items ? "" : ",");
        put_cpu(&writing, *cpu);
    }
    put_string(out, "],\"tasks\":");
    put_json(out, writing.tasks, quote_integers);
    put_string(out, ",\"gaps\":[");
    put_gaps(&writing);
    put_string(out, "],\"loss\":");
    put_json(out, loss, quote_integers);
    put_string(out, "}\n");
    json_decref(writing.tasks);
    map_clear(&writing.task_indexes, release_index);
}
