/* A scan as a Perfetto trace: a sequence for each of its traces. */
#include "base/clock.h"
#include "export/perfetto/sequence.h"
#include "proto/trace_id.h"
#include "query/selector.h"
#include "reports/merge.h"

static void put_start(struct sequence *sequence)
{
    const char *type = sampled_type(sequence->view, sequence->scan->type);
    struct buffer *out = &sequence->output->buffer;
    size_t packet = packet_begin(sequence, TIME_UNKNOWN, SEQ_INCREMENTAL_STATE_CLEARED);

    if (type) {
        size_t defaults = protobuf_begin(out, PACKET_TRACE_PACKET_DEFAULTS);
        size_t samples = protobuf_begin(out, DEFAULTS_PERF_SAMPLE_DEFAULTS);
        size_t timebase = protobuf_begin(out, SAMPLE_DEFAULTS_TIMEBASE);

        protobuf_bytes(out, TIMEBASE_NAME, span_of_string(type));
        protobuf_end(out, timebase);
        protobuf_end(out, samples);
        protobuf_end(out, defaults);
    }
    protobuf_end(out, packet);
}

static void put_machine(struct sequence *sequence)
{
    const struct trace *trace = sequence->view->trace;
    const char *host = trace_host(trace);
    char *name =
        string_format("%s%s" TRACE_ID_FORMAT, host ? host : "", host ? " " : "", trace->id);
    struct buffer *out = &sequence->output->buffer;
    size_t packet = packet_begin(sequence, TIME_UNKNOWN, 0);
    size_t info = protobuf_begin(out, PACKET_SYSTEM_INFO);

    protobuf_bytes(out, SYSTEM_INFO_MACHINE_NAME, span_of_string(name));
    protobuf_end(out, info);
    protobuf_end(out, packet);
    free(name);
}

static void put_clock(struct buffer *out, unsigned id, uint64_t time)
{
    size_t clock = protobuf_begin(out, SNAPSHOT_CLOCKS);

    protobuf_integer(out, SNAPSHOT_CLOCK_ID, id);
    protobuf_integer(out, SNAPSHOT_CLOCK_TIMESTAMP, time);
    protobuf_end(out, clock);
}

/* The export's time stands as the boot clock, which is Perfetto's default. */
static void put_wall_clock(struct sequence *sequence, int64_t wall_offset)
{
    int64_t ts = scan_time_range(sequence->scan, sequence->view).from;
    struct buffer *out = &sequence->output->buffer;
    size_t packet = packet_begin(sequence, TIME_UNKNOWN, 0);
    size_t snapshot = protobuf_begin(out, PACKET_CLOCK_SNAPSHOT);

    put_clock(out, BUILTIN_CLOCK_BOOTTIME, sequence_time(sequence, ts));
    put_clock(out, BUILTIN_CLOCK_REALTIME, MAX(time_add(ts, wall_offset), 0));
    protobuf_end(out, snapshot);
    protobuf_end(out, packet);
}

static void put_warning(struct sequence *sequence, const struct export *export)
{
    char *warning = export_warning(export);

    if (!warning)
        return;
    uint64_t track = sequence_named_track(sequence, "Warnings");
    uint64_t name = sequence_string(sequence, INTERNED_EVENT_NAMES, span_of_string(warning));
    int64_t ts = scan_time_range(sequence->scan, sequence->view).from;

    track_event_end(sequence, track_event_begin(sequence, ts, TYPE_INSTANT, track, name));
    free(warning);
}

int export_perfetto(struct export *export, struct error *err)
{
    struct scan *scan = export->scan;
    uint32_t count = 0;
    bool failed = false;

    array_each (view, &scan->snapshot.views) {
        if (failed || !view->is_usable)
            continue;
        int64_t wall_offset = view_wall_offset(view);
        struct sequence sequence = {scan, view, export->output, count++,
                                    scan->needs_one_clock ? 0 : wall_offset};

        put_start(&sequence);
        put_machine(&sequence);
        if (wall_offset != TIME_UNKNOWN)
            put_wall_clock(&sequence, wall_offset);
        if (!sequence.number)
            put_warning(&sequence, export);
        failed = sequence_put_events(&sequence, err) || sequence_put_scheduler(&sequence, err) ||
                 sequence_put_slices(&sequence, err);
        sequence_clear(&sequence);
    }
    return failed ? -1 : 0;
}
