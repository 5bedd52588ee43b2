#include "formats/ctf/packets.h"

#include "table/loss.h"

static constexpr uint32_t PACKET_MAGIC = 0xC1FC1FC1;

enum { HEAD_MAX_BYTES = 16 << 10 };

void packet_reader_start(struct packet_reader *reader, uint64_t number)
{
    reader->cursor.slots = reallocate(
        reader->cursor.slots, compiler_slot_count(&reader->metadata->compiler), sizeof(uint64_t));
    memset(reader->cursor.slots, 0,
           compiler_slot_count(&reader->metadata->compiler) * sizeof(uint64_t));
    memset(reader->cursor.meant, 0, sizeof reader->cursor.meant);
    reader->stream =
        (struct stream_state){lane_start(number, &reader->task_names), .last_end_ts = TIME_UNKNOWN};
    reader->stream.lane.history = reader->history;
    reader->is_ahead_of_history = false;
}

void packet_reader_clear(struct packet_reader *reader)
{
    buffer_free(&reader->window.loaded);
    cursor_clear(&reader->cursor);
    text_pool_clear(&reader->task_names);
}

static int64_t time_of(const struct stream_class *class, uint64_t cycles)
{
    return class->frequency ? time_add(class->offset_ns, cycles_to_ns(cycles, class->frequency))
                            : 0;
}

static void add_loss(struct packet_reader *reader, const struct member *file, struct loss loss)
{
    json_t *name = json_text(span_of_string(file->name));

    reader->stream.lane.tid = CELL_NULL; /* a switch may be among what is lost */
    reader->stream.lane.comm = nullptr;
    loss.stream = json_string_value(name);
    loss_add(reader->loss, loss);
    json_decref(name);
}

int packet_peek(struct packet_reader *reader, const struct member *file, uint64_t position,
                struct error *err)
{
    struct cursor *cursor = &reader->cursor;
    struct span head;

    if (member_read(&reader->window, file, position, HEAD_MAX_BYTES, &head, err))
        return -1;
    cursor_start(cursor, head);
    cursor_read(cursor, reader->metadata->packet_header);
    reader->class = class_by_id(&reader->metadata->streams, cursor, MEANS_STREAM_CLASS);
    if (!reader->class ||
        (cursor->meant_bits[MEANS_MAGIC] && (uint32_t)cursor->meant[MEANS_MAGIC] != PACKET_MAGIC))
        return 0;
    cursor_read(cursor, reader->class->packet_context);
    return !cursor->overrun;
}

/* How far a counter in the packet's context has moved. */
static uint64_t advance(const struct cursor *cursor, enum meaning meaning, uint64_t *counter)
{
    uint64_t before = *counter;

    if (cursor->meant_bits[meaning])
        *counter = counter_advance(before, cursor->meant[meaning], cursor->meant_bits[meaning]);
    return *counter - before;
}

/*
 * In a stream that starts part way, as a snapshot does, what was discarded before is not missing
 * from it.
 */
static void note_gaps(struct packet_reader *reader, const struct member *file)
{
    const struct cursor *cursor = &reader->cursor;
    const struct stream_class *class = reader->class;
    uint64_t clock = cursor->meant[MEANS_CLOCK], end = clock;

    uint64_t packets = advance(cursor, MEANS_SEQUENCE, &reader->stream.sequence),
             events = advance(cursor, MEANS_DISCARDED, &reader->stream.discarded);
    bool has_end = (int64_t)advance(cursor, MEANS_END_CLOCK, &end) > 0;
    int64_t end_ts = has_end ? time_of(class, end) : TIME_UNKNOWN;

    if (reader->stream.has_begun && (int64_t)packets > 1)
        add_loss(reader, file,
                 (struct loss){LOSS_RING_OVERRUN, nullptr, reader->stream.last_end_ts,
                               class->frequency ? time_of(class, clock) : TIME_UNKNOWN,
                               .detail = "whole packets"});
    if ((int64_t)events > 0 && (reader->stream.has_begun || !packets))
        add_loss(
            reader, file,
            (struct loss){LOSS_RING_OVERRUN, nullptr, reader->stream.last_end_ts, end_ts, events});
    reader->stream.has_begun = true;
    reader->stream.last_end_ts = end_ts;
}

static inline void take_event(struct packet_reader *reader, struct event_class *event)
{
    int64_t ts = time_of(reader->class, reader->cursor.meant[MEANS_CLOCK]);

    reader->stream.taken++;
    if (reader->writer)
        rows_add(reader->writer, &reader->stream.lane, event, &reader->cursor, ts);
    else if (event->role)
        history_note(reader->history, event->role, &reader->cursor, reader->stream.lane.cpu, ts);
}

static bool is_ahead_of_history(struct packet_reader *reader)
{
    uint64_t clock = reader->cursor.meant[MEANS_CLOCK];

    return reader->is_ahead_of_history = clock >= reader->watermark_cycles ||
                                         time_of(reader->class, clock) >= reader->unsurveyed_ts;
}

/* Returns false if it stopped at something that is no event, or that has to wait. */
static bool decode_events(struct packet_reader *reader)
{
    const struct stream_class *class = reader->class;
    struct cursor *cursor = &reader->cursor;
    size_t leaves = cursor->leaves.count, spelled = cursor->spelled.size;
    bool may_wait = reader->is_growing && reader->history && class->frequency;

    for (uint64_t start, shape = cursor->shape, count = 0; (start = cursor->at) < cursor->end;
         cursor->shape = shape) {
        cursor_read(cursor, class->event_header);
        struct event_class *event = class_by_id(&class->events, cursor, MEANS_EVENT_CLASS);

        if ((may_wait && count >= reader->stream.taken && is_ahead_of_history(reader)) || !event)
            return false;
        cursor_read(cursor, class->event_context);
        cursor_read(cursor, event->context);
        if (reader->writer || event->role)
            cursor_read(cursor, event->payload);
        else
            cursor_skip(cursor, event->payload);
        if (cursor->overrun || cursor->at == start)
            return false;
        if (++count > reader->stream.taken)
            take_event(reader, event);
        cursor->leaves.count = leaves;
        cursor->spelled.size = spelled;
    }
    return true;
}

static struct loss loss_from_here(const struct packet_reader *reader, enum loss_cause cause,
                                  const char *detail)
{
    return (struct loss){cause, nullptr,
                         reader->class && reader->class->frequency
                             ? reader->stream.lane.ties.latest_ts
                             : TIME_UNKNOWN,
                         TIME_UNKNOWN, .detail = detail};
}

/* The cursor is past the packet's context. Returns false if it has to wait. */
static bool decode_content(struct packet_reader *reader, const struct member *file, bool is_cut)
{
    const struct cursor *cursor = &reader->cursor;
    struct stream_state *state = &reader->stream;

    if (!state->is_inside)
        note_gaps(reader, file);
    state->lane.cpu = cursor->meant_bits[MEANS_CPU] ? cursor->meant[MEANS_CPU] : CELL_NULL;
    bool is_whole = decode_events(reader) && !is_cut;

    if ((state->is_inside = !is_whole && reader->is_growing))
        return false;
    if (!is_whole) {
        struct loss loss =
            loss_from_here(reader, is_cut ? LOSS_TRUNCATED_CAPTURE : LOSS_DAMAGED_CAPTURE,
                           is_cut ? nullptr : "a packet does not fit its metadata");

        loss.to = is_cut ? TIME_UNKNOWN : state->last_end_ts;
        add_loss(reader, file, loss);
    }
    state->taken = 0;
    state->clock = cursor->meant[MEANS_CLOCK];
    return true;
}

/* Returns 1 having moved past it, 0 if the rest of the file cannot be read, or -1. */
static int decode_packet(struct packet_reader *reader, const struct member *file, struct error *err)
{
    uint64_t position = reader->stream.position;
    struct cursor *cursor = &reader->cursor;
    int found = packet_peek(reader, file, position, err);
    uint64_t left = file->size - position, *meant = cursor->meant;
    uint64_t total = cursor->meant_bits[MEANS_PACKET_BITS] ? meant[MEANS_PACKET_BITS]
                     : cursor->meant_bits[MEANS_CONTENT_BITS]
                         ? (meant[MEANS_CONTENT_BITS] + 7) & ~7ULL
                         : 8 * left;
    uint64_t content = cursor->meant_bits[MEANS_CONTENT_BITS] ? meant[MEANS_CONTENT_BITS] : total;
    bool is_cut = cursor->overrun || total / 8 > left;
    struct span packet;

    if (found > 0 && (total < 8 || total % 8 || content > total || content < cursor->at))
        found = is_cut = false;
    if (found == 0 && !reader->is_growing)
        add_loss(reader, file,
                 loss_from_here(reader, is_cut ? LOSS_TRUNCATED_CAPTURE : LOSS_DAMAGED_CAPTURE,
                                "the rest of the file is no packet"));
    if (found <= 0 || (is_cut && reader->is_growing))
        return MIN(found, 0);
    if (MIN(content / 8, left) > PACKET_MAX_BYTES)
        return fail(err, E_BAD_CAPTURE, "a packet is limited to %d MiB", PACKET_MAX_BYTES >> 20);
    if (member_read(&reader->window, file, position, MIN(content / 8 + (content % 8 != 0), left),
                    &packet, err))
        return -1;
    cursor->packet = packet.bytes;
    cursor->end = MIN(content, 8 * (uint64_t)packet.size);
    if (!decode_content(reader, file, is_cut))
        return 0;
    reader->stream.position += MIN(total / 8, left);
    return 1;
}

int packets_decode(struct packet_reader *reader, const struct member *file, struct error *err)
{
    int more = 1;

    while (more > 0 && reader->stream.position < file->size)
        more = decode_packet(reader, file, err);
    if (more >= 0 || err->code != E_DAMAGED)
        return MIN(more, 0);
    add_loss(reader, file, loss_from_here(reader, LOSS_DAMAGED_STORAGE, err->message));
    reader->stream.position = file->size;
    return 0;
}

int packets_survey(struct packet_reader *reader, const struct member *file, struct error *err)
{
    struct table_writer *writer = reader->writer;
    json_t *loss = reader->loss;

    reader->writer = nullptr;
    reader->loss = json_array();
    int status = packets_decode(reader, file, err);

    if (reader->stream.is_inside && !reader->is_ahead_of_history && reader->class)
        reader->unsurveyed_ts =
            MIN(reader->unsurveyed_ts, time_of(reader->class, reader->cursor.meant[MEANS_CLOCK]));
    json_decref(reader->loss);
    reader->writer = writer;
    reader->loss = loss;
    return status;
}
