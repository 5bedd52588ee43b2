#include "formats/perf/recent.h"

struct recent_times *recent_add_cpu(struct recent *recent, int64_t cpu, int64_t ts)
{
    struct recent_times *times = allocate(1, sizeof *times);

    for (size_t i = 0; i < RECENT_RECORDS; i++)
        times->ts[i] = ts;
    map_put(&recent->by_cpu, cpu, times);
    return times;
}

static int64_t oldest_of(const struct recent_times *times)
{
    return times ? times->ts[times->oldest] : TIME_UNKNOWN;
}

int64_t recent_safe_time(const struct recent *recent, int64_t cpu)
{
    int64_t earliest = INT64_MAX;
    size_t position = 0;

    if (cpu >= 0 || !recent->by_cpu.count)
        return oldest_of(map_get(&recent->by_cpu, cpu));
    for (struct map_entry *entry; (entry = map_next(&recent->by_cpu, &position));)
        earliest = MIN(earliest, oldest_of(entry->value));
    return earliest;
}

json_t *recent_checkpoint(const struct recent *recent)
{
    json_t *list = json_array();
    size_t position = 0;

    for (struct map_entry *entry; (entry = map_next(&recent->by_cpu, &position));)
        json_array_append_new(
            list, json_pack("[II]", (json_int_t)entry->key, (json_int_t)oldest_of(entry->value)));
    return list;
}

void recent_restore(struct recent *recent, const json_t *checkpoint)
{
    size_t index;
    json_t *pair;

    json_array_foreach (checkpoint, index, pair)
        recent_add_cpu(recent, json_integer_value(json_array_get(pair, 0)),
                       json_integer_value(json_array_get(pair, 1)));
}

void recent_clear(struct recent *recent)
{
    map_clear(&recent->by_cpu, free);
}
