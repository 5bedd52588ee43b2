/* Counts events into their bins. It needs them in no order, so it merges nothing. */
#include "reports/activity_parts.h"

#include "query/feed.h"
#include "query/grouping.h"

enum { KEY_OFFSET, KEY_CPU, KEY_TID, KEY_COUNT };

struct digest {
    struct slice slice; /* first, so that one converts to the other */
    struct series keys[KEY_COUNT], comms;
    struct assignment assignment;
};

static struct series column_of_kind(struct slice *slice, const char *path, bool wants_text)
{
    struct series series = slice_series(slice, &(struct reference){.path = path});
    bool suits = wants_text ? series.kind == VALUE_TEXT : kind_is_integer(series.kind);

    return suits && !series.is_list ? series : slice_series(slice, &(struct reference){.path = ""});
}

/* Runs on any thread. Tasks are told apart only where no switches say what ran. */
static void make_digest(struct slice *slice, const void *context)
{
    const struct activity *activity = context;
    struct digest *digest = (struct digest *)slice;

    digest->keys[KEY_OFFSET] = slice_bucket_shifted(
        slice, VALUE_INT, (int64_t)activity_offset(activity, 0), (int64_t)activity->step_ns);
    digest->keys[KEY_CPU] = column_of_kind(slice, "cpu", false);
    digest->keys[KEY_TID] = column_of_kind(slice, activity->has_switches ? "" : "task.tid", false);
    digest->comms = column_of_kind(slice, activity->has_switches ? "" : "task.comm", true);
    digest->assignment = assignment_of(slice, digest->keys, KEY_COUNT);
}

static int32_t number_of(struct value value)
{
    return value.kind ? (int32_t)value.bits : NOT_RECORDED;
}

static void note_task(struct activity *activity, const struct digest *digest, size_t row,
                      struct activity_bin *bin)
{
    struct value comm = series_at(&digest->comms, row);

    bin->task.tid = number_of(series_at(&digest->keys[KEY_TID], row));
    bin->task.comm =
        comm.kind ? text_intern(&activity->texts, text_span(cell_text(comm.bits))) : nullptr;
    bin->task_ns = bin->task.tid > 0;
}

static void add_digest(struct activity *activity, const struct digest *digest)
{
    const struct assignment *assignment = &digest->assignment;

    for (size_t local = 0; local < assignment->local_count; local++) {
        if (!assignment->sizes[local])
            continue;
        size_t row = assignment->groups[local];
        uint64_t index = series_at(&digest->keys[KEY_OFFSET], row).bits / activity->step_ns;
        struct activity_cpu *cpu =
            activity_cpu(activity, number_of(series_at(&digest->keys[KEY_CPU], row)));

        if (!cpu || index >= activity->bin_count)
            continue;
        cpu->bins[index].events += assignment->sizes[local];
        if (digest->keys[KEY_TID].kind && !cpu->bins[index].task_ns)
            note_task(activity, digest, row, &cpu->bins[index]);
    }
}

int activity_add_events(struct activity *activity, struct scan *scan, struct error *err)
{
    struct feed *feed =
        feed_new(scan, &scan->candidates, sizeof(struct digest), make_digest, activity);
    struct slice *slice;
    int found;

    while ((found = feed_next(feed, &slice, err)) > 0) {
        if (slice->row_count)
            add_digest(activity, (struct digest *)slice);
        feed_release(slice);
    }
    feed_free(feed);
    return found;
}
