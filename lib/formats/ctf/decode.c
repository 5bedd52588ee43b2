/*
 * Finds the traces and their streams among a capture's files, and decodes one stream after another.
 */
#include <xxhash.h>

#include "formats/ctf/ctf.h"
#include "formats/ctf/packets.h"
#include "table/loss.h"

enum { METADATA_MAX_BYTES = 64 << 20 };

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
    struct map
        ended; /* the state of each stream that has a name, for a later chunk to go on from */
    uint64_t stream_count;
    size_t trace_count;
    bool lacks_wall_clock;
};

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
    run->lacks_wall_clock |= found > 0 && !run->reader.class->is_wall_clock;
    return found < 0 && err->code != E_DAMAGED ? -1 : 0;
}

static void describe(struct run *run, const struct metadata *metadata)
{
    json_t *environment = metadata->environment, *host = json_object_get(environment, "hostname");
    json_int_t word_size = json_integer_at(environment, "architecture_bit_width") / 8;
    enum byte_order order = metadata->compiler.order;

    json_object_update_missing(json_object_get(run->summary, "recorder"), environment);
    json_object_update_missing_new(
        run->summary, json_pack("{ss* sO* so*}", "byte_order",
                                !order               ? NULL
                                : order == ORDER_BIG ? "big"
                                                     : "little",
                                "host", json_is_string(host) ? host : NULL, "word_size",
                                word_size == 4 || word_size == 8 ? json_integer(word_size) : NULL));
}

/* Where a stream's state is kept between the chunks of a session that was rotated, or NULL. */
static struct ended_stream *find_ended(struct run *run, const struct piece *piece)
{
    const char *uid = run->reader.metadata->uid;

    if (!uid || !piece->has_instance)
        return NULL;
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
    int status = packets_decode(&run->reader, piece->file, err);

    if (ended)
        ended->state = *state;
    return status;
}

static int decode_streams(struct run *run, const struct member *first, const struct member *end,
                          struct error *err)
{
    ARRAY(struct piece) pieces = {0};
    int status = 0;

    for (const struct member *file = first; file < end && !status; file++)
        if (file->size && strcmp(file->name, "metadata") != 0)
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

static int decode_directory(struct run *run, const struct member *first, const struct member *end,
                            struct error *err)
{
    const struct member *file = first;
    struct metadata metadata = {0};
    struct span text;

    while (file < end && strcmp(file->name, "metadata") != 0)
        file++;
    if (file == end)
        return 0;
    run->trace_count++;
    run->reader.metadata = &metadata;
    int status = file->size > METADATA_MAX_BYTES
                     ? fail(err, E_BAD_CAPTURE, "it is limited to %d MiB", METADATA_MAX_BYTES >> 20)
                 : member_read(&run->reader.window, file, 0, file->size, &text, err)
                     ? -1
                     : metadata_read(&metadata, text, err);

    if (status) {
        error_prefix(err, "%s", file->path);
    } else {
        describe(run, &metadata);
        status = decode_streams(run, first, end, err);
    }
    table_writer_flush(run->reader.writer); /* rows point to the metadata's labels */
    metadata_clear(&metadata);
    run->reader.metadata = NULL;
    return status;
}

static int decode(const struct capture *capture, json_t *summary, struct table_writer *writer,
                  struct error *err)
{
    struct run run = {
        capture, summary, {.writer = writer, .loss = json_object_get(summary, "loss")}};
    struct members members;
    int status = members_read(&members, capture, err);

    json_object_set_new(summary, "recorder", json_object());
    for (const struct member *first = members.list.items, *end;
         !status && first != members.list.items + members.list.count; first = end)
        status = decode_directory(&run, first, end = members_next_directory(&members, first), err);
    if (!status && !run.trace_count)
        status =
            fail(err, E_BAD_CAPTURE, "the file is a tar archive with no LTTng or CTF trace in it");
    if (!capture->share)
        members_report_loss(&members, run.reader.loss);
    if (!run.lacks_wall_clock)
        json_object_update_new(summary,
                               json_pack("{ss si}", "clock", "realtime", "wall_offset_ns", 0));
    map_clear(&run.ended, free);
    packet_reader_clear(&run.reader);
    members_clear(&members);
    return status;
}

const struct format ctf_format = {
    .name = "ctf", .recognises = is_tar, .has_shares = true, .decode = decode};
