/* Samples with their stacks, and every other event as an instant with its fields. */
#include "base/clock.h"
#include "export/perfetto/sequence.h"
#include "query/selector.h"
#include "reports/stack_table.h"

enum { TS, CPU, PID, TID, COMM, STACK, FUNCTION, MODULE, COLUMN_COUNT };

static const struct {
    const char *path;
    enum value_kind least, greatest;
} columns[COLUMN_COUNT] = {
    [TS] = {"ts", VALUE_INT, VALUE_INT},
    [CPU] = {"cpu", VALUE_INT, VALUE_UINT},
    [PID] = {"task.pid", VALUE_INT, VALUE_UINT},
    [TID] = {"task.tid", VALUE_INT, VALUE_UINT},
    [COMM] = {"task.comm", VALUE_TEXT, VALUE_TEXT},
    [STACK] = {"stack", VALUE_JSON, VALUE_JSON},
    [FUNCTION] = {"symbolic.ip", VALUE_TEXT, VALUE_TEXT},
    [MODULE] = {"symbolic.module", VALUE_TEXT, VALUE_TEXT},
};

struct annotation {
    uint64_t name;
    struct series series;
};

struct writer {
    struct sequence *sequence;
    const char *sampled_type;
    struct stack_table stacks;
    size_t frame_count;          /* that are written */
    struct text_pool callstacks; /* of their frames' pointers */
    size_t callstack_count;

    /* Of the row group. */
    struct series columns[COLUMN_COUNT];
    ARRAY(struct annotation) annotations;
    struct map callstack_by_codes;
};

/* Perfetto puts all of a machine's samples in one profile, so they are of one type. */
const char *sampled_type(const struct trace_view *view, const char *pattern)
{
    const struct part *largest = nullptr;

    array_each (part, &view->parts) {
        const struct schema *schema = part->source->schema;

        if (type_matches(pattern, schema) && !*schema->definition &&
            schema_find(schema, "context.period") >= 0 && (!largest || part->rows > largest->rows))
            largest = part;
    }
    return largest ? largest->source->schema->type : nullptr;
}

static uint64_t put_mapping(struct sequence *sequence, const struct text *module)
{
    struct span name = module ? text_span(module) : span_of_string("[unknown]");
    size_t known = sequence->written.count;
    uint64_t path = sequence_string(sequence, INTERNED_MAPPING_PATHS, name);

    if (sequence->written.count > known) {
        uint64_t build_id = sequence_string(sequence, INTERNED_BUILD_IDS, span_of_string(""));
        struct definition mapping = definition_begin(sequence, INTERNED_MAPPINGS, path);

        protobuf_integer(&sequence->output->buffer, MAPPING_BUILD_ID, build_id);
        protobuf_integer(&sequence->output->buffer, MAPPING_PATH_STRING_IDS, path);
        definition_end(sequence, mapping);
    }
    return path;
}

/* Perfetto tells frames apart by their addresses, so each gets its number for one. */
static void put_frame(struct sequence *sequence, const struct call_frame *frame)
{
    struct buffer *out = &sequence->output->buffer;
    uint64_t name = sequence_string(sequence, INTERNED_FUNCTION_NAMES, text_span(frame->name));
    uint64_t mapping = put_mapping(sequence, frame->module);
    struct definition definition = definition_begin(sequence, INTERNED_FRAMES, frame->number + 1);

    protobuf_integer(out, FRAME_FUNCTION_NAME_ID, name);
    protobuf_integer(out, FRAME_MAPPING_ID, mapping);
    protobuf_integer(out, FRAME_REL_PC, frame->number);
    definition_end(sequence, definition);
}

/* Of the path in writer->stacks, which it empties. */
static uint64_t put_callstack(struct writer *writer)
{
    struct sequence *sequence = writer->sequence;
    struct stack_table *stacks = &writer->stacks;
    struct span path = span_of(stacks->path.items, stacks->path.count * sizeof *stacks->path.items);
    uint64_t iid = text_intern(&writer->callstacks, path)->number + 1;

    while (writer->frame_count < stacks->profile->frames.count)
        put_frame(sequence, stacks->profile->frames.items[writer->frame_count++]);
    if (iid > writer->callstack_count) {
        struct definition definition = definition_begin(sequence, INTERNED_CALLSTACKS, iid);

        for (size_t i = stacks->path.count; i--;)
            protobuf_integer(&sequence->output->buffer, CALLSTACK_FRAME_IDS,
                             ((const struct call_frame *)stacks->path.items[i])->number + 1);
        definition_end(sequence, definition);
        writer->callstack_count = iid;
    }
    stacks->path.count = 0;
    return iid;
}

static const struct text *text_at(const struct writer *writer, size_t column, size_t row)
{
    struct value value = series_at(&writer->columns[column], row);

    return value.kind ? cell_text(value.bits) : nullptr;
}

static int64_t number_at(const struct writer *writer, size_t column, size_t row)
{
    struct value value = series_at(&writer->columns[column], row);

    return value.kind ? (int64_t)value.bits : NOT_RECORDED;
}

/* Or 0. A sample without a stack has its function for one. */
static uint64_t callstack_at(struct writer *writer, size_t row, bool is_sample)
{
    const struct text *stack = text_at(writer, STACK, row);
    const struct text *function = is_sample ? text_at(writer, FUNCTION, row) : nullptr;
    uint64_t codes = 0;

    if (!stack && !function)
        return 0;
    for (size_t column = STACK; column <= MODULE; column++)
        codes = codes << 16 | writer->columns[column].vector.codes[row];
    uintptr_t iid = (uintptr_t)map_get(&writer->callstack_by_codes, codes);

    if (iid)
        return iid;
    stack_table_push_json(&writer->stacks, stack);
    if (!writer->stacks.path.count && function)
        stack_table_push(&writer->stacks, function, text_at(writer, MODULE, row));
    iid = writer->stacks.path.count ? put_callstack(writer) : 0;
    if (iid)
        map_put(&writer->callstack_by_codes, codes, (void *)iid);
    return iid;
}

/* The idle tasks share one id, so their events go with those that have no task. */
static uint64_t track_at(struct writer *writer, size_t row)
{
    struct task task = {number_at(writer, TID, row), text_at(writer, COMM, row)};
    int64_t cpu = number_at(writer, CPU, row);

    if (task.tid > 0)
        return sequence_thread_track(writer->sequence, number_at(writer, PID, row), task);
    return cpu == NOT_RECORDED ? sequence_named_track(writer->sequence, "Events")
                               : sequence_named_track(writer->sequence, "CPU %d events", (int)cpu);
}

static void put_sample(struct writer *writer, size_t row)
{
    struct buffer *out = &writer->sequence->output->buffer;
    int32_t tid = MAX(number_at(writer, TID, row), 0), pid = number_at(writer, PID, row);
    uint64_t callstack = callstack_at(writer, row, true);

    if (tid)
        track_at(writer, row); /* which names the thread */
    size_t packet =
        packet_begin(writer->sequence, number_at(writer, TS, row), SEQ_NEEDS_INCREMENTAL_STATE);
    size_t sample = protobuf_begin(out, PACKET_PERF_SAMPLE);

    protobuf_integer(out, SAMPLE_CPU, MAX(number_at(writer, CPU, row), 0));
    protobuf_integer(out, SAMPLE_PID, pid > 0 ? pid : tid);
    protobuf_integer(out, SAMPLE_TID, tid);
    if (callstack)
        protobuf_integer(out, SAMPLE_CALLSTACK_IID, callstack);
    protobuf_end(out, sample);
    protobuf_end(out, packet);
}

static void put_instant(struct writer *writer, size_t row, uint64_t name)
{
    struct sequence *sequence = writer->sequence;
    uint64_t callstack = callstack_at(writer, row, false), track = track_at(writer, row);
    struct track_event event =
        track_event_begin(sequence, number_at(writer, TS, row), TYPE_INSTANT, track, name);

    array_each (annotation, &writer->annotations) {
        struct value value = series_at(&annotation->series, row);

        if (value.kind)
            put_annotation(sequence, annotation->name, value);
    }
    if (callstack)
        protobuf_integer(&sequence->output->buffer, EVENT_CALLSTACK_IID, callstack);
    track_event_end(sequence, event);
}

static void read_columns(struct writer *writer, struct slice *slice, bool is_sample)
{
    const struct schema *schema = slice->source->schema;

    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        struct series *series = &writer->columns[i];

        *series = slice_series(slice, &(struct reference){.path = columns[i].path});
        if (series->kind < columns[i].least || series->kind > columns[i].greatest ||
            series->is_list)
            *series = series_all_null();
    }
    writer->annotations.count = 0;
    for (size_t i = ORDER_COLUMN_COUNT; i < schema->columns.count && !is_sample; i++) {
        const char *path = schema->columns.items[i].path;

        if (path_shared_parents(path, "fields.") || path_shared_parents(path, "symbolic.") ||
            strcmp(path, columns[CPU].path) == 0)
            *array_push(&writer->annotations) = (struct annotation){
                sequence_string(writer->sequence, INTERNED_DEBUG_ANNOTATION_NAMES,
                                span_of_string(path)),
                slice_column(slice, i)};
    }
    map_clear(&writer->callstack_by_codes, nullptr);
}

static int put_slice(struct writer *writer, struct slice *slice, struct error *err)
{
    const char *type = slice->source->schema->type;
    bool is_sample = writer->sampled_type && strcmp(type, writer->sampled_type) == 0;
    uint64_t name = sequence_string(writer->sequence, INTERNED_EVENT_NAMES, span_of_string(type));

    read_columns(writer, slice, is_sample);
    for (size_t i = 0; i < slice->row_count && !slice->failed; i++) {
        if (is_sample)
            put_sample(writer, slice->rows[i]);
        else
            put_instant(writer, slice->rows[i], name);
        if (output_flush_if_full(writer->sequence->output, err))
            return -1;
    }
    return slice->failed ? -1 : 0;
}

static bool is_shown(const struct schema *schema)
{
    int kind = kernel_kind_of(schema);

    return !schema->is_untimed && (kind < KERNEL_SWITCH || kind > KERNEL_WAKEUP_NEW);
}

int sequence_put_events(struct sequence *sequence, struct error *err)
{
    struct scan *scan = sequence->scan;
    struct candidates own = scan_candidates_of(scan, sequence->view);
    struct profile frames = {};
    struct writer writer = {sequence, sampled_type(sequence->view, scan->type), {&frames}};
    int status = 0;

    array_each (candidate, &own) {
        struct slice slice;

        if (status || !is_shown(candidate->source->schema))
            continue;
        status = scan_read(scan, candidate, &slice, err);
        status = status || !slice.row_count ? status : put_slice(&writer, &slice, err);
        slice_close(&slice);
    }
    stack_table_clear(&writer.stacks);
    profile_clear(&frames);
    text_pool_clear(&writer.callstacks);
    free(writer.annotations.items);
    map_clear(&writer.callstack_by_codes, nullptr);
    return status;
}
