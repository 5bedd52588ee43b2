/* Decodes each directory's metadata channel, which describes the others, and then those. */
#include "formats/ctf/rows.h"
#include "formats/ltt/ltt.h"
#include "formats/ltt/marker.h"
#include "formats/members.h"
#include "table/loss.h"

enum {
    MAGIC = 0x00D6B7ED,
    MAGIC_OFFSET = 16,
    HEADER_SIZE = 68,
    SUBBUFFER_MAX_BYTES = 256 << 20,
    CLOCK_BITS = 27
};
enum { ID_WITH_CLOCK = 29, ID_WITH_SIZE, ID_EXTENDED };
enum { MARKER_ID, MARKER_FORMAT };

struct header {
    enum byte_order order;
    uint8_t major, minor, word_size, alignment;
    uint64_t start_cycles, end_cycles, seconds, microseconds, frequency, scale;
    uint64_t used, size, lost, corrupted;
};

struct run {
    struct table_writer *writer;
    json_t *summary;
    struct window window;
    struct cursor cursor;
    struct text_pool task_names;
    uint64_t stream_count;

    /* Of the directory. A marker is {"id", "sizes", "format"}, under its channel and its name. */
    json_t *markers;
    struct compiler compiler;

    /* Of the file. */
    const struct member *file;
    struct map classes;
    struct lane lane;
    struct header header, previous;
};

static enum byte_order order_of(struct span start)
{
    return order_of_magic(start, MAGIC_OFFSET, MAGIC);
}

bool is_ltt_channel(struct span start)
{
    return order_of(start);
}

static bool is_metadata(const struct member *file)
{
    return strncmp(file->name, "metadata_", 9) == 0;
}

static bool is_in_archive(const struct capture *capture)
{
    struct window window = {};
    struct members members;
    struct error unreadable; /* decoding will say so */
    struct span start;
    bool is_there = false;

    members_read(&members, capture, &unreadable);
    array_each (file, &members.list)
        is_there =
            is_there || (is_metadata(file) &&
                         member_read(&window, file, 0, HEADER_SIZE, &start, &unreadable) == 0 &&
                         order_of(start));
    buffer_free(&window.loaded);
    members_clear(&members);
    return is_there;
}

static bool parse_header(struct span bytes, struct header *header)
{
    struct reader r = reader_over(bytes, header->order = order_of(bytes));

    header->start_cycles = read_u64(&r);
    header->end_cycles = read_u64(&r);
    read_u32(&r);
    header->major = read_u8(&r);
    header->minor = read_u8(&r);
    header->word_size = read_u8(&r);
    header->alignment = read_u8(&r);
    header->seconds = read_u64(&r);
    header->microseconds = read_u64(&r);
    header->frequency = read_u64(&r);
    header->scale = read_u32(&r);
    header->used = read_u32(&r);
    header->size = read_u32(&r);
    header->lost = read_u32(&r);
    header->corrupted = read_u32(&r);
    header->used = header->minor < 5 ? header->size - header->used : header->used;
    return !r.overrun && header->order && header->frequency && header->used >= HEADER_SIZE &&
           header->used <= header->size && header->size <= SUBBUFFER_MAX_BYTES &&
           !(header->alignment & (header->alignment - 1));
}

static int64_t time_of(const struct header *header, uint64_t cycles)
{
    return (int64_t)MIN((long double)cycles * header->scale * NS_PER_S / header->frequency, 9e18L);
}

static void add_loss(struct run *run, enum loss_cause cause, int64_t from, int64_t to,
                     uint64_t count)
{
    json_t *name = json_text(span_of_string(run->file->name));

    loss_add(json_object_get(run->summary, "loss"),
             (struct loss){cause, json_string_value(name), from, to, count});
    json_decref(name);
}

static json_t *member_of(json_t *object, struct span key)
{
    json_t *name = json_text(key), *member = json_object_get(object, json_string_value(name));

    if (!member)
        json_object_set_new(object, json_string_value(name), member = json_object());
    json_decref(name);
    return member;
}

/* The leaves are those of the two formats in start_directory(). */
static void learn(struct run *run, uint64_t id)
{
    const struct leaf *leaves = run->cursor.leaves.items;
    struct span texts[3];

    for (size_t i = 0; i < (id == MARKER_ID ? 2 : 3); i++)
        texts[i] = span_of(run->cursor.packet + leaves[i].value, leaves[i].size);
    if (span_equal(texts[0], span_of_string("metadata")))
        return;
    json_t *marker = member_of(member_of(run->markers, texts[0]), texts[1]);

    if (id == MARKER_FORMAT)
        json_object_set_new(marker, "format", json_text(texts[2]));
    else
        json_object_update_new(marker, json_pack("{si s[iiiii]}", "id", (int)leaves[2].value,
                                                 "sizes", (int)leaves[3].value,
                                                 (int)leaves[4].value, (int)leaves[5].value,
                                                 (int)leaves[6].value, (int)leaves[7].value));
}

static void free_class(void *class)
{
    event_class_clear(class);
    free(class);
}

static int compile_channel(struct run *run, struct error *err)
{
    struct compiler *compiler = &run->compiler;
    const char *number = strrchr(run->file->name, '_'), *name;
    int length = (int)(number ? number - run->file->name : 0);
    json_t *marker;

    compiler->order = run->header.order;
    run->lane.cpu = number ? strtoul(number + 1, nullptr, 10) : CELL_NULL;
    json_object_foreach (json_object_getn(run->markers, run->file->name, length), name, marker) {
        int sizes[5] = {[4] = run->header.alignment};
        const char *format = json_string_at(marker, "format");
        json_t *id = json_object_get(marker, "id");

        if (!id || map_get(&run->classes, json_integer_value(id)))
            continue;
        json_unpack(marker, "{s?[iiiii]}", "sizes", sizes, sizes + 1, sizes + 2, sizes + 3,
                    sizes + 4);
        json_t *class = marker_field_class(
            format ? format : "",
            (struct marker_sizes){sizes[0], sizes[1], sizes[2], sizes[3], sizes[4]});
        struct event_class *event = allocate(1, sizeof *event);
        char *type = string_format("%.*s.%s", length, run->file->name, name);

        *event = (struct event_class){arena_copy(&compiler->memory, type, strlen(type)), format,
                                      .payload = compile_scope(compiler, SCOPE_PAYLOAD, class)};
        map_put(&run->classes, json_integer_value(id), event);
        json_decref(class);
        free(type);
    }
    run->cursor.slots =
        reallocate(run->cursor.slots, compiler_slot_count(compiler), sizeof(uint64_t));
    return compiler->mistake ? fail(err, E_BAD_CAPTURE, "a marker's format: %s", compiler->mistake)
                             : 0;
}

static uint64_t read_number(struct run *run, unsigned size)
{
    struct node node = {NODE_INTEGER, run->header.order, .bits = 8 * size,
                        .alignment = 8 * MAX(MIN(size, run->header.alignment), 1)};

    cursor_read(&run->cursor, &node);
    return run->cursor.slots[0];
}

/* Returns false if it stopped at something that is no event. */
static bool decode_events(struct run *run)
{
    struct cursor *cursor = &run->cursor;
    uint64_t cycles = run->header.start_cycles;

    for (cursor->at = 8 * (uint64_t)HEADER_SIZE; cursor->at < cursor->end;
         cursor->leaves.count = 0) {
        uint64_t word = read_number(run, 4), kind = word >> CLOCK_BITS,
                 id = kind >= ID_WITH_CLOCK ? read_number(run, 2) : kind;

        if ((kind == ID_WITH_CLOCK || kind == ID_WITH_SIZE) && read_number(run, 2) == UINT16_MAX)
            read_number(run, 4);
        cycles =
            kind == ID_WITH_CLOCK ? read_number(run, 8) : counter_advance(cycles, word, CLOCK_BITS);
        struct event_class *event = map_get(&run->classes, id);

        cursor_read(cursor, event ? event->payload : nullptr);
        if (!event || cursor->overrun)
            return false;
        if (is_metadata(run->file) && strncmp(event->name, "metadata.", 9) == 0)
            learn(run, id);
        rows_add(run->writer, &run->lane, event, cursor, time_of(&run->header, cycles));
    }
    return true;
}

static int begin_file(struct run *run, struct error *err)
{
    const struct header *header = &run->header;

    if (header->major != 2 || header->minor < 3 || header->minor > 6)
        return fail(err, E_BAD_CAPTURE, "its format is %d.%d, and Tracewell reads 2.3 to 2.6",
                    header->major, header->minor);
    json_object_update_missing_new(
        run->summary,
        json_pack("{ss si ss s{so sI}}", "byte_order",
                  header->order == ORDER_BIG ? "big" : "little", "word_size", header->word_size,
                  "clock", "cycles", "recorder", "version", json_sprintf("2.%d", header->minor),
                  "started", (json_int_t)header->seconds));
    /* The metadata is never overwritten, so it begins at the moment that the header dates. */
    if (is_metadata(run->file) && header->seconds && header->seconds <= UINT32_MAX)
        json_object_update_missing_new(
            run->summary, json_pack("{sI}", "wall_offset_ns",
                                    (json_int_t)(header->seconds * NS_PER_S +
                                                 header->microseconds % 1000000 * 1000) -
                                        time_of(header, header->start_cycles)));
    return compile_channel(run, err);
}

static int decode_file(struct run *run, struct error *err)
{
    const struct header *header = &run->header;
    struct span bytes;

    run->previous = (struct header){};
    for (uint64_t position = 0; position < run->file->size;
         position += header->size, run->previous = *header) {
        if (member_read(&run->window, run->file, position, HEADER_SIZE, &bytes, err))
            return -1;
        if (!parse_header(bytes, &run->header) ||
            (position && header->order != run->previous.order)) {
            if (position || order_of(bytes)) /* else it is some other file */
                add_loss(run,
                         bytes.size < HEADER_SIZE ? LOSS_TRUNCATED_CAPTURE : LOSS_DAMAGED_CAPTURE,
                         run->lane.ties.latest_ts, TIME_UNKNOWN, 0);
            return 0;
        }
        if ((!position && begin_file(run, err)) ||
            member_read(&run->window, run->file, position, header->used, &bytes, err))
            return -1;
        int64_t since = run->lane.ties.latest_ts, end = time_of(header, header->end_cycles);

        if (header->lost > run->previous.lost || header->corrupted > run->previous.corrupted)
            add_loss(run, LOSS_RING_OVERRUN, since, end,
                     header->lost - MIN(run->previous.lost, header->lost));
        cursor_start(&run->cursor, bytes);
        if (!decode_events(run) || bytes.size < header->used)
            add_loss(run, bytes.size < header->used ? LOSS_TRUNCATED_CAPTURE : LOSS_DAMAGED_CAPTURE,
                     run->lane.ties.latest_ts, bytes.size < header->used ? TIME_UNKNOWN : end, 0);
    }
    return 0;
}

static void start_directory(struct run *run)
{
    run->compiler = (struct compiler){};
    run->markers = json_pack(
        "{s{s{si ss} s{si ss}}}", "metadata", "core_marker_id", "id", MARKER_ID, "format",
        "channel %s name %s event_id #2u%u int #1u%u long #1u%u pointer #1u%u size_t #1u%u "
        "alignment #1u%u",
        "core_marker_format", "id", MARKER_FORMAT, "format", "channel %s name %s format %s");
}

static int decode_directory(struct run *run, const struct member *first, const struct member *end,
                            struct error *err)
{
    int status = 0;

    start_directory(run);
    for (int pass = 0; pass < 2; pass++) {
        for (run->file = first; run->file < end && !status; run->file++) {
            if (is_metadata(run->file) == pass)
                continue;
            run->lane = lane_start(run->stream_count++, &run->task_names);
            status = decode_file(run, err) ? fail_within(err, "%s", run->file->path) : 0;
            map_clear(&run->classes, free_class);
        }
    }
    compiler_clear(&run->compiler);
    json_decref(run->markers);
    return status;
}

static int decode(const struct capture *capture, json_t *summary, struct table_writer *writer,
                  struct error *err)
{
    struct run run = {writer, summary};
    struct members members;
    int status = members_read(&members, capture, err);

    for (const struct member *first = members.list.items, *end;
         !status && first != members.list.items + members.list.count; first = end)
        status = decode_directory(&run, first, end = members_next_directory(&members, first), err);
    members_report_loss(&members, json_object_get(summary, "loss"));
    table_writer_flush(writer);
    text_pool_clear(&run.task_names);
    cursor_clear(&run.cursor);
    buffer_free(&run.window.loaded);
    members_clear(&members);
    return status;
}

const struct format ltt_format = {
    .name = "ltt", .recognises = is_tar, .claims = is_in_archive, .decode = decode};
