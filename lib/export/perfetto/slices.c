/* Syscalls, interrupts, block requests and lost data, as slices. */
#include "base/clock.h"
#include "export/perfetto/sequence.h"
#include "reports/intervals.h"
#include "reports/merge.h"
#include "table/loss.h"

/* Slices on one track must nest, so those that may overlap are spread over numbered ones. */
struct lanes {
    int64_t *items; /* when the last slice of each ends */
    size_t count, capacity;
};

struct writer {
    struct sequence *sequence;
    struct map lanes; /* by the number of a device's name */
    struct error *err;
    int status;
};

static size_t take_lane(struct lanes *lanes, int64_t begin, int64_t end)
{
    size_t lane = 0;

    while (lane < lanes->count && lanes->items[lane] > begin)
        lane++;
    *(lane < lanes->count ? &lanes->items[lane] : array_push(lanes)) = end;
    return lane + 1;
}

static void free_lanes(void *lanes)
{
    free(((struct lanes *)lanes)->items);
    free(lanes);
}

struct slice_label {
    struct span name;
    const char *measure; /* or NULL */
    int64_t value;
};

static void put_slice(struct sequence *sequence, uint64_t track, int64_t begin, int64_t end,
                      struct slice_label label)
{
    uint64_t name = sequence_string(sequence, INTERNED_EVENT_NAMES, label.name);
    uint64_t measure = label.measure ? sequence_string(sequence, INTERNED_DEBUG_ANNOTATION_NAMES,
                                                       span_of_string(label.measure))
                                     : 0;
    struct track_event event = track_event_begin(sequence, begin, TYPE_SLICE_BEGIN, track, name);

    if (measure)
        put_annotation(sequence, measure, (struct value){VALUE_INT, false, label.value});
    track_event_end(sequence, event);
    track_event_end(sequence, track_event_begin(sequence, end, TYPE_SLICE_END, track, 0));
}

static uint64_t block_track(struct writer *writer, const struct interval *request)
{
    struct lanes *lanes = map_get(&writer->lanes, request->name->number);

    if (!lanes)
        map_put(&writer->lanes, request->name->number, lanes = allocate(1, sizeof *lanes));
    return sequence_named_track(writer->sequence, "Block %s #%zu", request->name->bytes,
                                take_lane(lanes, request->begin, request->end));
}

static const char *operation_name(char letter)
{
    static const char letters[] = "RWDF";
    static const char *const names[] = {"read", "write", "discard", "flush", "other"};

    return names[strchrnul(letters, letter) - letters];
}

static void put_interval(void *context, const struct interval *interval)
{
    struct writer *writer = context;
    struct sequence *sequence = writer->sequence;
    struct slice_label label = {text_span(interval->name)};
    uint64_t track;

    if (!interval->passes || writer->status)
        return;
    if (interval->kind == INTERVAL_BLOCK) {
        track = block_track(writer, interval);
        label = (struct slice_label){span_of_string(operation_name(interval->letter)), "bytes",
                                     interval->size_bytes};
    } else if (interval->kind == INTERVAL_SYSCALL) {
        track = sequence_thread_track(sequence, NOT_RECORDED, interval->task);
        label = (struct slice_label){label.name, "result", interval->result};
    } else {
        track = sequence_named_track(sequence, "CPU %d %s", interval->cpu,
                                     interval->kind == INTERVAL_IRQ ? "IRQs" : "softirqs");
    }
    put_slice(sequence, track, interval->begin, interval->end, label);
    writer->status = output_flush_if_full(sequence->output, writer->err);
}

static int64_t time_within(const json_t *entry, const char *key, struct time_range range,
                           int64_t otherwise)
{
    json_t *time = json_object_get(entry, key);

    return json_is_integer(time) ? MIN(MAX(json_integer_value(time), range.from), range.to)
                                 : otherwise;
}

static void put_loss(struct sequence *sequence)
{
    struct time_range range = scan_time_range(sequence->scan, sequence->view);
    struct lanes lanes = {};
    size_t index;
    json_t *entry;

    json_array_foreach (sequence->view->loss, index, entry) {
        if (!loss_overlaps(entry, scan_start_of(sequence->scan, sequence->view),
                           scan_end_of(sequence->scan, sequence->view)))
            continue;
        int64_t from = time_within(entry, "from", range, range.from);
        int64_t to = MAX(time_within(entry, "to", range, range.to), from);
        int64_t count = json_integer_at(entry, "count");
        const char *stream = json_string_at(entry, "stream");
        char *name = string_format("%s%s%s", json_string_at(entry, "cause"), stream ? ": " : "",
                                   stream ? stream : "");

        put_slice(sequence,
                  sequence_named_track(sequence, "Lost events #%zu", take_lane(&lanes, from, to)),
                  from, to,
                  (struct slice_label){span_of_string(name), count ? "count" : nullptr, count});
        free(name);
    }
    free(lanes.items);
}

int sequence_put_slices(struct sequence *sequence, struct error *err)
{
    struct writer writer = {sequence, .err = err};
    struct interval_sink sink = {KIND_BIT(INTERVAL_SYSCALL) | KIND_BIT(INTERVAL_IRQ) |
                                     KIND_BIT(INTERVAL_SOFTIRQ) | KIND_BIT(INTERVAL_BLOCK),
                                 &sequence->texts, put_interval, .context = &writer};
    bool failed = intervals_find(sequence->scan, sequence->view, &sink, err) || writer.status;

    put_loss(sequence);
    map_clear(&writer.lanes, free_lanes);
    return failed ? -1 : 0;
}
