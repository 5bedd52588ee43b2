#include "export/perfetto/sequence.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"

enum { NAME_OF_TRACK = 0 };

void sequence_clear(struct sequence *sequence)
{
    text_pool_clear(&sequence->texts);
    map_clear(&sequence->written, nullptr);
    map_clear(&sequence->threads, nullptr);
}

uint64_t sequence_time(const struct sequence *sequence, int64_t ts)
{
    return MAX(time_add(ts, sequence->offset_ns), 0);
}

size_t packet_begin(struct sequence *sequence, int64_t ts, unsigned flags)
{
    struct buffer *out = &sequence->output->buffer;
    size_t packet = protobuf_begin(out, TRACE_PACKET);

    if (ts != TIME_UNKNOWN)
        protobuf_integer(out, PACKET_TIMESTAMP, sequence_time(sequence, ts));
    protobuf_integer(out, PACKET_TRUSTED_PACKET_SEQUENCE_ID, sequence->number + 2); /* 1 is taken */
    if (flags)
        protobuf_integer(out, PACKET_SEQUENCE_FLAGS, flags);
    if (sequence->number)
        protobuf_integer(out, PACKET_MACHINE_ID, sequence->number);
    return packet;
}

struct definition definition_begin(struct sequence *sequence, enum interned kind, uint64_t iid)
{
    struct buffer *out = &sequence->output->buffer;
    struct definition definition = {
        packet_begin(sequence, TIME_UNKNOWN, SEQ_NEEDS_INCREMENTAL_STATE)};

    definition.data = protobuf_begin(out, PACKET_INTERNED_DATA);
    definition.entry = protobuf_begin(out, kind);
    protobuf_integer(out, ENTRY_IID, iid);
    return definition;
}

void definition_end(struct sequence *sequence, struct definition definition)
{
    protobuf_end(&sequence->output->buffer, definition.entry);
    protobuf_end(&sequence->output->buffer, definition.data);
    protobuf_end(&sequence->output->buffer, definition.packet);
}

static bool is_new(struct sequence *sequence, unsigned kind, const struct text *name)
{
    uint64_t key = (uint64_t)name->number << 8 | kind;

    if (map_get(&sequence->written, key))
        return false;
    map_put(&sequence->written, key, name);
    return true;
}

uint64_t sequence_string(struct sequence *sequence, enum interned kind, struct span string)
{
    const struct text *text = text_intern(&sequence->texts, string);

    if (is_new(sequence, kind, text)) {
        struct definition definition = definition_begin(sequence, kind, text->number + 1);

        protobuf_bytes(&sequence->output->buffer, ENTRY_STRING, string);
        definition_end(sequence, definition);
    }
    return text->number + 1;
}

/* Threads go by their ids and other tracks by their names' numbers. */
static uint64_t track_uuid(const struct sequence *sequence, bool is_thread, uint32_t id)
{
    return (uint64_t)(sequence->number + 1) << 33 | (uint64_t)is_thread << 32 | id;
}

static void describe_track(struct sequence *sequence, uint64_t uuid, unsigned field,
                           struct span content)
{
    struct buffer *out = &sequence->output->buffer;
    size_t packet = packet_begin(sequence, TIME_UNKNOWN, 0);
    size_t track = protobuf_begin(out, PACKET_TRACK_DESCRIPTOR);

    protobuf_integer(out, TRACK_UUID, uuid);
    protobuf_bytes(out, field, content);
    protobuf_end(out, track);
    protobuf_end(out, packet);
}

uint64_t sequence_named_track(struct sequence *sequence, const char *format, ...)
{
    char text[128];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    const struct text *name = text_intern_utf8(&sequence->texts, span_of_string(text));
    uint64_t uuid = track_uuid(sequence, false, name->number);

    if (is_new(sequence, NAME_OF_TRACK, name))
        describe_track(sequence, uuid, TRACK_NAME, text_span(name));
    return uuid;
}

uint64_t sequence_thread_track(struct sequence *sequence, int32_t pid, struct task task)
{
    uint64_t uuid = track_uuid(sequence, true, task.tid);
    struct buffer thread = {};

    if (map_get(&sequence->threads, uuid))
        return uuid;
    map_put(&sequence->threads, uuid, sequence);
    protobuf_integer(&thread, THREAD_PID, pid > 0 ? pid : task.tid);
    protobuf_integer(&thread, THREAD_TID, task.tid);
    if (task.comm)
        protobuf_bytes(&thread, THREAD_THREAD_NAME, text_span(task.comm));
    describe_track(sequence, uuid, TRACK_THREAD, buffer_span(&thread));
    buffer_free(&thread);
    return uuid;
}

struct track_event track_event_begin(struct sequence *sequence, int64_t ts, enum event_type type,
                                     uint64_t track, uint64_t name)
{
    struct buffer *out = &sequence->output->buffer;
    struct track_event event = {packet_begin(sequence, ts, SEQ_NEEDS_INCREMENTAL_STATE)};

    event.event = protobuf_begin(out, PACKET_TRACK_EVENT);
    protobuf_integer(out, EVENT_TYPE, type);
    protobuf_integer(out, EVENT_TRACK_UUID, track);
    if (name)
        protobuf_integer(out, EVENT_NAME_IID, name);
    return event;
}

void track_event_end(struct sequence *sequence, struct track_event event)
{
    protobuf_end(&sequence->output->buffer, event.event);
    protobuf_end(&sequence->output->buffer, event.packet);
}

void put_annotation(struct sequence *sequence, uint64_t name, struct value value)
{
    struct buffer *out = &sequence->output->buffer;
    size_t annotation = protobuf_begin(out, EVENT_DEBUG_ANNOTATIONS);

    protobuf_integer(out, ANNOTATION_NAME_IID, name);
    if (value.is_list) {
        size_t list = protobuf_begin(out, ANNOTATION_STRING_VALUE);

        put_value_json(out, value, false);
        protobuf_end(out, list);
    } else if (value_points_to_text(value)) {
        protobuf_bytes(out, ANNOTATION_STRING_VALUE, text_span(cell_text(value.bits)));
    } else if (value.kind == VALUE_REAL) {
        protobuf_fixed64(out, ANNOTATION_DOUBLE_VALUE, value.bits);
    } else {
        protobuf_integer(out,
                         value.kind == VALUE_ADDRESS ? ANNOTATION_POINTER_VALUE
                         : value.kind == VALUE_UINT  ? ANNOTATION_UINT_VALUE
                                                     : ANNOTATION_INT_VALUE,
                         value.bits);
    }
    protobuf_end(out, annotation);
}
