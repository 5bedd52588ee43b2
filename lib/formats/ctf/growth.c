#include "formats/ctf/growth.h"

#include <xxhash.h>

struct growth growth_start(const struct capture *capture, const json_t *summary)
{
    json_t *saved = json_object_get(summary, "checkpoint");

    return (struct growth){capture, saved ? json_deep_copy(saved) : json_pack("{s{}}", "files"),
                           INT64_MAX};
}

static json_t *saved_state(const struct growth *growth, const struct member *file)
{
    return json_object_get(json_object_get(growth->checkpoint, "files"), file->path);
}

/* The sender's watermark is in cycles. The directories' clocks differ only in their offsets. */
static void note_clock(struct growth *growth, const struct stream_class *class)
{
    json_t *offset = json_object_get(growth->checkpoint, "offset_ns");

    if (class && class->frequency && (!offset || class->offset_ns < json_integer_value(offset)))
        json_object_update_new(growth->checkpoint,
                               json_pack("{sI sI}", "offset_ns", (json_int_t)class->offset_ns,
                                         "frequency", (json_int_t)class->frequency));
}

void growth_finish(struct growth *growth, json_t *summary)
{
    uint64_t frequency = json_integer_at(growth->checkpoint, "frequency");
    json_t *before = json_object_get(summary, "watermark");
    int64_t marked = !frequency ? TIME_UNKNOWN
                                : time_add(json_integer_at(growth->checkpoint, "offset_ns"),
                                           cycles_to_ns(growth->capture->watermark, frequency));
    int64_t watermark =
        MAX(MIN(marked, growth->held_at), before ? json_integer_value(before) : TIME_UNKNOWN);

    json_object_del(summary, "checkpoint");
    json_object_del(summary, "watermark");
    if (growth->capture->watermark < INT64_MAX)
        json_object_update_new(summary, json_pack("{sO sI}", "checkpoint", growth->checkpoint,
                                                  "watermark", (json_int_t)watermark));
    json_decref(growth->checkpoint);
}

bool growth_has_news(const struct growth *growth, const struct member *file)
{
    return file->size > (uint64_t)json_integer_at(saved_state(growth, file), "position");
}

static json_t *state_to_json(const struct stream_state *state)
{
    return json_pack("{sI sI sI sb sb sI sI sI so sI ss}", "position", (json_int_t)state->position,
                     "taken", (json_int_t)state->taken, "clock", (json_int_t)state->clock,
                     "is_inside", state->is_inside, "has_begun", state->has_begun, "sequence",
                     (json_int_t)state->sequence, "discarded", (json_int_t)state->discarded,
                     "last_end_ts", (json_int_t)state->last_end_ts, "ties",
                     tie_counter_to_json(&state->lane.ties), "tid", (json_int_t)state->lane.tid,
                     "comm", state->lane.comm ? state->lane.comm->bytes : "");
}

static void restore(struct packet_reader *reader, const json_t *saved)
{
    struct stream_state *state = &reader->stream;
    const char *comm = json_string_at(saved, "comm");

    state->position = json_integer_at(saved, "position");
    state->taken = json_integer_at(saved, "taken");
    state->is_inside = json_is_true(json_object_get(saved, "is_inside"));
    state->has_begun = json_is_true(json_object_get(saved, "has_begun"));
    state->sequence = json_integer_at(saved, "sequence");
    state->discarded = json_integer_at(saved, "discarded");
    state->last_end_ts = json_integer_at(saved, "last_end_ts");
    state->lane.ties = tie_counter_from_json(json_object_get(saved, "ties"));
    state->lane.tid = json_integer_at(saved, "tid");
    lane_name_task(&state->lane, span_of_string(comm ? comm : ""));
    reader->cursor.meant[MEANS_CLOCK] = state->clock = json_integer_at(saved, "clock");
}

/* A stream's number is in cursors, so it must not depend on which others have come so far. */
static uint64_t number_of(const struct member *file)
{
    return XXH3_64bits(file->path, strlen(file->path)) & INT32_MAX;
}

static bool is_ours(const struct growth *growth, const struct member *file)
{
    return number_of(file) % (growth->capture->other_shares + 1) == growth->capture->share &&
           growth_has_news(growth, file);
}

void growth_resume(const struct growth *growth, struct packet_reader *reader,
                   const struct member *file)
{
    packet_reader_start(reader, number_of(file));
    if (saved_state(growth, file))
        restore(reader, saved_state(growth, file));
    reader->is_growing = growth->capture->watermark < INT64_MAX;
    reader->watermark_cycles = MAX(growth->capture->watermark, 0);
}

int growth_decode(struct growth *growth, struct packet_reader *reader, const struct member *file,
                  struct error *err)
{
    if (!is_ours(growth, file))
        return 0;
    growth_resume(growth, reader, file);
    if (packets_decode(reader, file, err))
        return -1;
    json_object_set_new(json_object_get(growth->checkpoint, "files"), file->path,
                        state_to_json(&reader->stream));
    note_clock(growth, reader->class);
    if (reader->stream.position < file->size && !reader->is_ahead_of_history)
        growth->held_at = MIN(growth->held_at, reader->stream.lane.ties.latest_ts);
    return 0;
}

void growth_skip(struct growth *growth, json_t *loss, const struct member *file, const char *why)
{
    if (!is_ours(growth, file))
        return;
    int64_t from =
        tie_counter_from_json(json_object_get(saved_state(growth, file), "ties")).latest_ts;

    growth->held_at = MIN(growth->held_at, from);
    if (growth->capture->watermark == INT64_MAX)
        loss_add(loss, (struct loss){LOSS_DAMAGED_CAPTURE, file->path, from, TIME_UNKNOWN,
                                     .detail = why});
}
