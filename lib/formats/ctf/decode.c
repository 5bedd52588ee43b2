/*
 * Finds the traces and their streams among a capture's files, and decodes one stream after another.
 */
#include <xxhash.h>

#include "formats/ctf/ctf.h"
#include "formats/ctf/growth.h"
#include "table/loss.h"

/*
 * Files with one class and instance are one stream that was rotated. Without an instance, each is
 * its own.
 */
struct piece {
    const struct member *file;
    uint64_t class, instance, sequence, clock;
    bool has_instance;
};

struct ended_stream {
    unsigned share;
    struct stream_state state;
};

struct run {
    const struct capture *capture;
    json_t *summary;
    struct packet_reader reader;
    struct growth *growth; /* NULL for an archive */
    struct map
        ended; /* the state of each stream that has a name, for a later chunk to go on from */
    struct history history;
    char *history_uid; /* of the trace that it is about, whose chunks are in several directories */
    uint64_t stream_count;
    size_t trace_count;
    bool lacks_wall_clock;
};

static bool is_metadata(const struct member *file)
{
    return strcmp(file->name, "metadata") == 0;
}

static bool is_same_stream(const struct piece *a, const struct piece *b)
{
    return a->has_instance && b->has_instance && a->class == b->class && a->instance == b->instance;
}

static int compare_pieces(const void *a, const void *b)
{
    const struct piece *left = a, *right = b;
    int orders[] = {COMPARE(left->class, right->class), COMPARE(left->instance, right->instance),
                    COMPARE(left->sequence, right->sequence), COMPARE(left->clock, right->clock)};

    for (size_t i = 0; i < COUNT_OF(orders); i++)
        if (orders[i])
            return orders[i];
    return COMPARE(left->file, right->file);
}

static int identify(struct run *run, const struct member *file, struct piece *piece,
                    struct error *err)
{
    const struct cursor *cursor = &run->reader.cursor;

    packet_reader_start(&run->reader, 0);
    int found = packet_peek(&run->reader, file, 0, err);
    bool has_instance = found > 0 && cursor->meant_bits[MEANS_STREAM];

    *piece = (struct piece){file, cursor->meant[MEANS_STREAM_CLASS], .has_instance = has_instance};
    if (has_instance)
        *piece = (struct piece){file,
                                piece->class,
                                cursor->meant[MEANS_STREAM],
                                cursor->meant[MEANS_SEQUENCE],
                                cursor->meant[MEANS_CLOCK],
                                true};
    return found < 0 && err->code != E_DAMAGED ? -1 : 0;
}

/* A type there shares its parts, and spelled out could have any size. */
static void add_environment(json_t *recorder, json_t *environment)
{
    const char *key;
    json_t *value;

    json_object_foreach (environment, key, value)
        if (!json_is_object(value) && !json_is_array(value) && !json_object_get(recorder, key))
            json_object_set(recorder, key, value);
}

static void describe(struct run *run, const struct metadata *metadata)
{
    json_t *environment = metadata->environment, *host = json_object_get(environment, "hostname");
    json_int_t word_size = json_integer_at(environment, "architecture_bit_width") / 8;
    enum byte_order order = metadata->compiler.order;
    size_t position = 0;

    for (struct map_entry *entry; (entry = map_next(&metadata->streams, &position));)
        run->lacks_wall_clock |= !((struct stream_class *)entry->value)->is_wall_clock;
    add_environment(json_object_get(run->summary, "recorder"), environment);
    json_object_update_missing_new(
        run->summary,
        json_pack("{ss* sO* so*}", "byte_order",
                  !order               ? nullptr
                  : order == ORDER_BIG ? "big"
                                       : "little",
                  "host", json_is_string(host) ? host : nullptr, "word_size",
                  word_size == 4 || word_size == 8 ? json_integer(word_size) : nullptr));
}

/* Where a stream's state is kept between the chunks of a session that was rotated, or NULL. */
static struct ended_stream *find_ended(struct run *run, const struct piece *piece)
{
    const char *uid = run->reader.metadata->uid;

    if (!uid || !piece->has_instance)
        return nullptr;
    uint64_t key = XXH3_64bits_withSeed(uid, strlen(uid), hash_u64(piece->class) + piece->instance);
    struct ended_stream *ended = map_get(&run->ended, key);

    if (!ended) {
        map_put(&run->ended, key, ended = allocate(1, sizeof *ended));
        ended->share = run->ended.count % (run->capture->other_shares + 1);
    }
    return ended;
}

/* A chunk goes on from another only if its first packet is the next. */
static int decode_piece(struct run *run, const struct piece *piece, bool starts_stream,
                        struct error *err)
{
    struct stream_state *state = &run->reader.stream;
    struct ended_stream *ended = find_ended(run, piece);

    if (starts_stream)
        packet_reader_start(&run->reader, run->stream_count++);
    if ((ended ? ended->share : state->lane.number % (run->capture->other_shares + 1)) !=
        run->capture->share)
        return 0;
    if (starts_stream && ended && ended->state.has_begun &&
        ended->state.sequence + 1 == piece->sequence)
        *state = ended->state;
    state->position = 0;
    int status = packets_decode(&run->reader, piece->file, err);

    if (ended)
        ended->state = *state;
    return status;
}

static int decode_streams(struct run *run, const struct member *first, const struct member *end,
                          struct error *err)
{
    ARRAY(struct piece) pieces = {};
    int status = 0;

    for (const struct member *file = first; file < end && !status; file++)
        if (file->size && !is_metadata(file))
            status = identify(run, file, array_push(&pieces), err);
    array_sort(&pieces, compare_pieces);
    array_each (piece, &pieces)
        status =
            status ? status
                   : decode_piece(run, piece,
                                  piece == pieces.items || !is_same_stream(piece - 1, piece), err);
    free(pieces.items);
    return status;
}

static const struct member *find_metadata(const struct member *first, const struct member *end)
{
    while (first < end && !is_metadata(first))
        first++;
    return first < end ? first : nullptr;
}

static int read_metadata(struct run *run, const struct member *file, struct error *err)
{
    struct span text;

    if (!file)
        return fail(err, E_BAD_CAPTURE, "its metadata did not arrive");
    if (file->size > METADATA_MAX_BYTES)
        return fail(err, E_BAD_CAPTURE, "%s: it is limited to %d MiB", file->path,
                    METADATA_MAX_BYTES >> 20);
    if (member_read(&run->reader.window, file, 0, file->size, &text, err) ||
        metadata_read(run->reader.metadata, text, err))
        return fail_within(err, "%s", file->path);
    if (run->capture->watermark < INT64_MAX && !run->reader.metadata->has_events)
        return fail(err, E_TRUNCATED, "its streams and clocks may not be declared yet");
    describe(run, run->reader.metadata);
    return 0;
}

/* A live trace's channels come at their own paces, so one's switches are no guide to another. */
static int survey(struct run *run, const struct member *first, const struct member *end,
                  struct error *err)
{
    const struct metadata *metadata = run->reader.metadata;
    const char *uid = metadata->uid ? metadata->uid : first->path;
    const char *tracer = json_string_at(metadata->environment, "tracer_name");
    bool may_yet_tell =
        run->capture->watermark < INT64_MAX && tracer && strcmp(tracer, "lttng-modules") == 0;
    int status = 0;

    run->reader.history =
        (metadata->tells_of_tasks || may_yet_tell) && metadata->lacks_task_contexts ? &run->history
                                                                                    : nullptr;
    if (!run->reader.history)
        return 0;
    if (run->history_uid && strcmp(run->history_uid, uid) != 0)
        history_clear(&run->history);
    free(run->history_uid);
    run->history_uid = string_copy(uid);
    for (const struct member *file = first; file < end && !status; file++) {
        if (run->growth)
            growth_resume(run->growth, &run->reader, file);
        else
            packet_reader_start(&run->reader, 0);
        status = is_metadata(file) ? 0 : packets_survey(&run->reader, file, err);
    }
    history_finish(&run->history, !run->growth);
    return status;
}

static int decode_archived(struct run *run, const struct member *first, const struct member *end,
                           struct error *err)
{
    const struct member *metadata = find_metadata(first, end);

    if (!metadata)
        return 0;
    run->trace_count++;
    return read_metadata(run, metadata, err) || survey(run, first, end, err)
               ? -1
               : decode_streams(run, first, end, err);
}

/* Metadata may lag behind its packets, or stop in the middle of a declaration. */
static int decode_live(struct run *run, const struct member *first, const struct member *end,
                       struct error *err)
{
    bool has_news = !json_object_size(json_object_get(run->summary, "recorder"));

    for (const struct member *file = first; file < end; file++)
        has_news |= !is_metadata(file) && growth_has_news(run->growth, file);
    if (!has_news)
        return 0;
    bool is_described = read_metadata(run, find_metadata(first, end), err) == 0;

    if (is_described ? survey(run, first, end, err) : err->code == E_IO)
        return -1;
    for (const struct member *file = first; file < end; file++) {
        if (is_metadata(file))
            continue;
        if (!is_described)
            growth_skip(run->growth, run->reader.loss, file, err->message);
        else if (growth_decode(run->growth, &run->reader, file, err))
            return -1;
    }
    return 0;
}

static int decode_directories(struct run *run, const struct members *members, struct error *err)
{
    int status = 0;

    for (const struct member *first = members->list.items, *end;
         !status && first != members->list.items + members->list.count; first = end) {
        struct metadata metadata = {};

        end = members_next_directory(members, first);
        run->reader.metadata = &metadata;
        status = (run->growth ? decode_live : decode_archived)(run, first, end, err);
        table_writer_flush(run->reader.writer); /* rows point to the metadata's labels */
        metadata_clear(&metadata);
        run->reader.metadata = nullptr;
    }
    if (!status && !run->growth && !run->trace_count)
        return fail(err, E_BAD_CAPTURE,
                    "the file is a tar archive with no LTTng or CTF trace in it");
    return status;
}

/* It is on the wall clock until some directory turns out not to be. */
static int decode(const struct capture *capture, json_t *summary, struct table_writer *writer,
                  struct error *err)
{
    struct growth growth = growth_start(capture, summary);
    struct run run = {
        capture,
        summary,
        {.writer = writer, .loss = json_object_get(summary, "loss"), .unsurveyed_ts = INT64_MAX},
        capture_find(capture, CONTENT_FILE) ? nullptr : &growth};
    struct members members;

    if (!json_object_get(summary, "recorder"))
        json_object_update_new(summary, json_pack("{s{} ss si}", "recorder", "clock", "realtime",
                                                  "wall_offset_ns", 0));
    history_restore(&run.history, json_object_get(growth.checkpoint, "pids"));
    bool failed = members_read(&members, capture, err) || decode_directories(&run, &members, err);

    if (!capture->share)
        members_report_loss(&members, run.reader.loss);
    if (run.lacks_wall_clock) {
        json_object_del(summary, "clock");
        json_object_del(summary, "wall_offset_ns");
    }
    json_object_set_new(growth.checkpoint, "pids",
                        history_save(&run.history, run.reader.unsurveyed_ts));
    growth_finish(&growth, summary);
    history_clear(&run.history);
    free(run.history_uid);
    map_clear(&run.ended, free);
    packet_reader_clear(&run.reader);
    members_clear(&members);
    return failed ? -1 : 0;
}

static int list_types(const struct capture *capture, schema_fn *receive, void *context,
                      struct error *err)
{
    return fail(err, E_CONFLICT, "the metadata may yet describe any type");
}

static int export_file(const struct capture *capture, struct output *output, struct error *err)
{
    struct members members;
    bool failed = members_read(&members, capture, err) || members_export(&members, output, err);

    members_clear(&members);
    return failed ? -1 : 0;
}

const struct format ctf_format = {
    .name = "ctf",
    .recognises = is_tar,
    .has_shares = true,
    .live_header = CONTENT_CTF_FILE,
    .decode = decode,
    .list_types = list_types,
    .export_file = export_file,
};
