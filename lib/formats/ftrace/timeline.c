#include "formats/ftrace/timeline.h"

enum { FLAG_INTERPOLATE = 1 };

static int compare_times(const void *a, const void *b)
{
    return COMPARE(((const struct sync_point *)a)->time, ((const struct sync_point *)b)->time);
}

static void keep_one_for_each_time(struct sync_points *points)
{
    size_t kept = 0;

    array_sort(points, compare_times);
    array_each (point, points)
        if (!kept || point->time != points->items[kept - 1].time)
            points->items[kept++] = *point;
    points->count = kept;
}

void timeline_read_sync_points(struct timeline *timeline, struct reader *r)
{
    read_u64(r); /* the peer's trace id */
    timeline->interpolate = read_u32(r) & FLAG_INTERPOLATE;
    for (uint32_t cpus = read_u32(r); cpus && !r->overrun; cpus--) {
        struct sync_points *points = array_push(&timeline->cpus);

        for (uint32_t count = read_u32(r); count && !r->overrun; count--)
            array_push(points)->time = (int64_t)read_u64(r);
        array_each (point, points)
            point->offset = (int64_t)read_u64(r);
        array_each (point, points)
            point->scale = read_u64(r);
    }
    bool has_shifts = r->left > 0;

    array_each (points, &timeline->cpus) {
        array_each (point, points)
            point->scale_shift = has_shifts ? read_u64(r) % 64 : 0;
        keep_one_for_each_time(points);
    }
}

void timeline_clear(struct timeline *timeline)
{
    array_each (points, &timeline->cpus)
        free(points->items);
    free(timeline->cpus.items);
    *timeline = (struct timeline){};
}

/* The start of the interval that holds the time, or of the nearest one. */
static const struct sync_point *find_interval(const struct sync_points *points, int64_t time)
{
    size_t low = 0, high = points->count - 1;

    while (high - low > 1) {
        size_t middle = (low + high) / 2;

        *(points->items[middle].time <= time ? &low : &high) = middle;
    }
    return &points->items[low];
}

/* The arithmetic is unsigned so that absurd points wrap, and rounds as trace-cmd's does. */
static uint64_t to_host(const struct sync_points *points, bool interpolate, uint64_t time)
{
    if (points->count < 2)
        return time + (points->count ? points->items[0].offset : 0);
    const struct sync_point *from = find_interval(points, (int64_t)time), *to = from + 1;
    int64_t duration = (int64_t)((uint64_t)to->time - from->time);
    uint64_t drift = ((uint64_t)to->offset - from->offset) * (time - from->time);
    int64_t drifted = interpolate && duration > 0 ? (int64_t)(drift + duration / 2) / duration : 0;

    return (time * from->scale >> from->scale_shift) + from->offset + drifted;
}

int64_t timeline_convert(const struct timeline *timeline, int cpu, uint64_t time)
{
    uint64_t multiplier = timeline->cycles_multiplier;

    if ((size_t)cpu < timeline->cpus.count)
        time = to_host(&timeline->cpus.items[cpu], timeline->interpolate, time);
    if (multiplier)
        time = ((time >> 32) * multiplier << (32 - timeline->cycles_shift)) +
               ((time & UINT32_MAX) * multiplier >> timeline->cycles_shift);
    return (int64_t)(time + timeline->offset_ns);
}
