/* Counts events into their bins. It needs them in no order, so it merges nothing. */
#include "reports/activity_parts.h"

#include "query/feed.h"

struct decoded_group {
    struct slice slice; /* first, so that one converts to the other */
    struct series times, cpus, tids, comms;
};

static struct series column_of_kind(struct slice *slice, const char *path, bool wants_text)
{
    struct series series = slice_series(slice, &(struct reference){.path = path});
    bool suits = wants_text ? series.kind == VALUE_TEXT : kind_is_integer(series.kind);

    return suits && !series.is_list ? series : slice_series(slice, &(struct reference){.path = ""});
}

static bool is_in_one_bin(const struct activity *activity, const struct row_group *group)
{
    int64_t first = row_group_first_ts(group), last = row_group_last_ts(group);

    return first >= activity->from && activity_offset(activity, first) / activity->step_ns ==
                                          activity_offset(activity, last) / activity->step_ns;
}

/* Runs on any thread. Within one bin, the first timestamp can stand for all. */
static void decode_group(struct slice *slice, const void *context)
{
    const struct activity *activity = context;
    struct decoded_group *decoded = (struct decoded_group *)slice;
    const struct row_group *group = slice->group;

    decoded->times = is_in_one_bin(activity, group)
                         ? (struct series){{codes_all_zero(), &group->chunks[COLUMN_TS].least, 1}}
                         : slice_column(slice, COLUMN_TS);
    decoded->cpus = column_of_kind(slice, "cpu", false);
    if (!activity->has_switches) {
        decoded->tids = column_of_kind(slice, "task.tid", false);
        decoded->comms = column_of_kind(slice, "task.comm", true);
    }
}

static int32_t number_of(struct value value)
{
    return value.kind ? (int32_t)value.bits : NOT_RECORDED;
}

static void note_task(struct activity *activity, const struct decoded_group *group, size_t row,
                      struct activity_bin *bin)
{
    struct value comm = series_at(&group->comms, row);

    bin->task.tid = number_of(series_at(&group->tids, row));
    bin->task.comm =
        comm.kind ? text_intern(&activity->texts, text_span(cell_text(comm.bits))) : NULL;
    bin->task_ns = bin->task.tid > 0;
}

static void count_group(struct activity *activity, struct decoded_group *group)
{
    const struct vector times = group->times.vector, cpus = group->cpus.vector;
    struct activity_cpu **cpu_by_code = allocate(cpus.cell_count, sizeof(void *));
    uint64_t index = 0, start = 0;

    for (size_t i = 0; i < group->slice.row_count; i++) {
        size_t row = group->slice.rows[i], code = cpus.codes[row];
        uint64_t offset = activity_offset(activity, (int64_t)times.cells[times.codes[row]]);

        if (offset - start >= activity->step_ns) {
            index = offset / activity->step_ns;
            start = index * activity->step_ns;
        }
        if (!cpu_by_code[code])
            cpu_by_code[code] = activity_cpu(activity, number_of(series_value(&group->cpus, code)));
        if (!cpu_by_code[code] || index >= activity->bin_count)
            continue;
        struct activity_bin *bin = &cpu_by_code[code]->bins[index];

        bin->events++;
        if (group->tids.kind && !bin->task_ns)
            note_task(activity, group, row, bin);
    }
    free(cpu_by_code);
}

int activity_add_events(struct activity *activity, struct scan *scan, struct error *err)
{
    struct feed *feed =
        feed_new(scan, &scan->candidates, sizeof(struct decoded_group), decode_group, activity);
    struct slice *slice;
    int found;

    while ((found = feed_next(feed, &slice, err)) > 0) {
        if (slice->row_count)
            count_group(activity, (struct decoded_group *)slice);
        feed_release(slice);
    }
    feed_free(feed);
    return found;
}
