/* How a trace's clock relates to the wall clock, and to the clocks of other traces. */
#include "base/clock.h"
#include "query/snapshot.h"

/* How far a file's last event may be from its writing, or a pipe's first from its opening. */
static constexpr int64_t ANCHOR_REACH_NS = 30 * NS_PER_S;

/* More than an agent's next measurement of its clock is likely to differ from the last. */
static constexpr int64_t USUAL_CORRECTION_NS = NS_PER_S;

/* False if either lacks it. */
static bool share(const json_t *a, const json_t *b, const char *key)
{
    return json_equal(json_object_get(a, key), json_object_get(b, key));
}

static int64_t offset_at(const json_t *object, const char *key)
{
    json_t *offset = key ? json_object_get(object, key) : nullptr;

    return json_is_integer(offset) ? json_integer_value(offset) : TIME_UNKNOWN;
}

/*
 * A file names no boot. It is taken to be of its sender's if it names the same host and kernel, and
 * if on that boot's clock it ends when it was written: a copy from another boot would not.
 */
static int64_t anchored_offset(const struct trace_view *view, const json_t *anchor)
{
    const json_t *summary = view->trace->summary, *recorder = json_object_get(summary, "recorder");
    int64_t offset =
        offset_at(json_object_get(anchor, "wall_offsets_ns"), json_string_at(summary, "clock"));
    int64_t written = json_integer_at(anchor, "written_ns"), first = INT64_MAX, last = INT64_MIN;

    if (offset == TIME_UNKNOWN || !share(anchor, recorder, "hostname") ||
        !share(anchor, recorder, "kernel"))
        return TIME_UNKNOWN;
    array_each (part, &view->parts) {
        first = part->is_side_band ? first : MIN(first, part->first_ts);
        last = part->is_side_band ? last : MAX(last, part->last_ts);
    }
    bool is_pipe = trace_is_streamed(view->trace);
    int64_t time = time_add(is_pipe ? first : last, offset);

    return time >= time_add(written, -ANCHOR_REACH_NS) &&
                   time <= time_add(written, is_pipe ? ANCHOR_REACH_NS : NS_PER_S)
               ? offset
               : TIME_UNKNOWN;
}

static int64_t stated_offset(const struct trace *trace)
{
    int64_t offset = offset_at(trace->summary, "wall_offset_ns");

    return offset != TIME_UNKNOWN ? offset : offset_at(trace->description, "wall_offset_ns");
}

int64_t trace_time_before(const struct trace *trace, int64_t wall_ns)
{
    int64_t offset = stated_offset(trace);

    if (offset == TIME_UNKNOWN || json_object_get(trace->description, "anchor"))
        return INT64_MIN;
    return time_add(time_add(wall_ns, -offset), -USUAL_CORRECTION_NS);
}

void view_find_clock(struct trace_view *view)
{
    const struct trace *trace = view->trace;
    const json_t *anchor = json_object_get(trace->description, "anchor");
    int64_t anchored = anchored_offset(view, anchor);
    const json_t *boots[] = {trace->description, json_object_get(trace->summary, "recorder"),
                             anchored == TIME_UNKNOWN ? nullptr : anchor};

    view->wall_offset = stated_offset(trace) != TIME_UNKNOWN ? stated_offset(trace) : anchored;
    for (size_t i = 0; i < COUNT_OF(boots) && !view->boot_id; i++)
        view->boot_id = json_string_at(boots[i], "boot_id");
}

bool views_share_clock(const struct trace_view *a, const struct trace_view *b)
{
    if (a == b || !a->wall_offset || !b->wall_offset)
        return a->wall_offset == b->wall_offset;
    return a->boot_id && b->boot_id && strcmp(a->boot_id, b->boot_id) == 0 &&
           share(a->trace->summary, b->trace->summary, "clock");
}
