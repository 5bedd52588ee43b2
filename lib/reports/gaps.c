#include "reports/gaps.h"

#include "base/clock.h"

/* Rings are named as in cpu3 and instance/cpu3. The name of a CTF stream promises nothing. */
static int32_t cpu_of_stream(const char *name)
{
    size_t start = name ? strlen(name) : 0;
    int64_t cpu;

    while (start && name[start - 1] >= '0' && name[start - 1] <= '9')
        start--;
    if (start < 3 || memcmp(name + start - 3, "cpu", 3) != 0)
        return CPU_ANY;
    return parse_integer(name + start, &cpu) && cpu <= INT32_MAX ? (int32_t)cpu : CPU_ANY;
}

static int64_t time_at(const json_t *entry, const char *key, int64_t otherwise)
{
    return json_is_integer(json_object_get(entry, key)) ? json_integer_at(entry, key) : otherwise;
}

static int earliest_first(const void *a, const void *b)
{
    return COMPARE(((const struct gap *)a)->from, ((const struct gap *)b)->from);
}

void gaps_open(struct gaps *gaps, const struct trace_view *view)
{
    size_t index;
    json_t *entry;

    *gaps = (struct gaps){.latest_end = INT64_MIN};
    json_array_foreach (view->loss, index, entry)
        *array_push(&gaps->list) =
            (struct gap){time_at(entry, "from", INT64_MIN), time_at(entry, "to", INT64_MAX),
                         cpu_of_stream(json_string_at(entry, "stream"))};
    array_sort(&gaps->list, earliest_first);
}

void gaps_close(struct gaps *gaps)
{
    free(gaps->list.items);
    map_clear(&gaps->cpu_ends, nullptr);
}

static int64_t end_on(const struct gaps *gaps, int32_t cpu)
{
    const struct gap *gap = map_get(&gaps->cpu_ends, cpu);

    return gap ? gap->to : INT64_MIN;
}

bool gaps_between(struct gaps *gaps, int64_t begin, int64_t end, int32_t cpu)
{
    while (gaps->begun < gaps->list.count && gaps->list.items[gaps->begun].from < end) {
        const struct gap *gap = &gaps->list.items[gaps->begun++];

        gaps->latest_end = MAX(gaps->latest_end, gap->to);
        if (gap->to > end_on(gaps, gap->cpu))
            map_put(&gaps->cpu_ends, gap->cpu, gap);
    }
    if (gaps->latest_end <= begin)
        return false;
    return cpu == CPU_ANY || end_on(gaps, cpu) > begin || end_on(gaps, CPU_ANY) > begin;
}
