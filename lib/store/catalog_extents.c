/* The catalog's record of the journal: an extent is one stream's frames in one sealed segment. */
#include "store/catalog_parts.h"

void catalog_get_journal_end(struct catalog *catalog, uint64_t *segment, uint64_t *offset)
{
    *segment = database_run(catalog->database, "SELECT segment FROM journal", "");
    *offset = database_run(catalog->database, "SELECT size FROM journal", "");
}

void catalog_set_journal_end(struct catalog *catalog, uint64_t segment, uint64_t offset)
{
    database_run(catalog->database, "UPDATE journal SET segment = ?, size = ?", "ii", segment,
                 offset);
}

void catalog_add_extent(struct catalog *catalog, uint64_t trace, const struct stream_index *stream)
{
    const struct stream_label *label = &stream->label;
    struct buffer frames = {};
    uint64_t size_bytes = 0;

    array_each (frame, &stream->frames) {
        put_varint(&frames, frame->position);
        put_varint(&frames, frame->plain_size);
        put_varint(&frames, frame->offset);
        put_varint(&frames, 2 * frame->size + frame->has_spare);
        size_bytes += frame_place_room(frame);
    }
    database_run(catalog->database,
                 "INSERT INTO extents VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10,"
                 " coalesce((SELECT turn FROM traces WHERE id = ?1), 1))",
                 "iibiiiiiib", trace, stream->frames.items->segment, span_of_string(label->name),
                 (int64_t)label->content, (int64_t)label->byte_order, (int64_t)label->word_size,
                 stream->frames.items->position, stream_index_size(stream), size_bytes,
                 buffer_span(&frames));
    buffer_free(&frames);
}

static void read_frames(struct span frames, uint64_t segment, uint32_t turn,
                        struct stream_index *stream)
{
    for (struct reader r = reader_over(frames, ORDER_LITTLE); r.left;) {
        struct frame_place *frame = array_push(&stream->frames);

        frame->segment = segment;
        frame->turn = turn;
        frame->position = read_varint(&r);
        frame->plain_size = read_varint(&r);
        frame->offset = read_varint(&r);
        frame->size = read_varint(&r);
        frame->has_spare = frame->size % 2;
        frame->size /= 2;
    }
}

static void read_extent(struct statement *row, uint32_t turn, struct trace_index *trace)
{
    struct stream_label label = {"", column_integer(row, 1), column_integer(row, 2),
                                 column_integer(row, 3)};
    struct span name = column_span(row, 0);

    if (name.size)
        memcpy(label.name, name.bytes, MIN(name.size, FRAME_MAX_NAME_SIZE));
    uint64_t segment = column_integer(row, 4);

    read_frames(column_span(row, 5), segment, turn, trace_index_stream(trace, &label));
}

void catalog_read_extent(struct statement *row, struct trace_index *trace)
{
    read_extent(row, 0, trace);
}

#define SCRUB "INSERT INTO segments_to_scrub "

void catalog_scrub_segment(struct catalog *catalog, uint64_t segment)
{
    database_run(catalog->database, SCRUB "VALUES (?) ON CONFLICT DO NOTHING", "i", segment);
}

void catalog_add_frames(struct catalog *catalog, uint64_t id, const struct trace_index *trace)
{
    database_run(catalog->database,
                 "UPDATE traces SET journal_bytes = journal_bytes + ?2, watermark = CASE"
                 " WHEN watermark > ?3 THEN watermark ELSE ?3 END, turn = turn + ?4,"
                 " event_bytes = event_bytes + ?5 WHERE id = ?1",
                 "iiiii", id, trace->stored_bytes, trace->watermark,
                 (int64_t)(trace->streams.count > 0), trace->event_bytes);
    array_each (stream, &trace->streams)
        catalog_add_extent(catalog, id, stream);
}

void catalog_add_extents(struct catalog *catalog, const struct segment_index *index)
{
    size_t position = 0;

    for (struct map_entry *entry; (entry = map_next(&index->traces, &position));) {
        if (database_run(catalog->database,
                         "SELECT 1 FROM traces WHERE id = ? AND state = 'deleted'", "i",
                         entry->key))
            catalog_scrub_segment(catalog, index->segment);
        else
            catalog_add_frames(catalog, entry->key, entry->value);
    }
}

void catalog_drop_extents(struct catalog *catalog, uint64_t trace, const char *stream, int64_t from,
                          int64_t to)
{
#define DROPPED                                                                                    \
    " FROM extents WHERE trace = ?1 AND (?2 = 0 OR"                                                \
    " stream = ?3 AND first_position >= ?4 AND end_position <= ?5)"
    static const char *const steps[] = {
        SCRUB "SELECT DISTINCT segment" DROPPED " ON CONFLICT DO NOTHING",
        "UPDATE traces SET journal_bytes = journal_bytes - (SELECT coalesce(sum(bytes), 0)" DROPPED
        ") WHERE id = ?1",
        "DELETE" DROPPED,
    };

    for (size_t i = 0; i < COUNT_OF(steps); i++)
        database_run(catalog->database, steps[i], "iibii", trace, (int64_t)(stream != nullptr),
                     span_of_string(stream ?: ""), from, to);
}

static void add_open_frames(struct trace_index *trace, const struct trace_index *open)
{
    trace->watermark = MAX(trace->watermark, open->watermark);
    trace->event_bytes += open->event_bytes;
    array_each (recent, &open->streams) {
        struct stream_index *stream = trace_index_stream(trace, &recent->label);

        array_each (frame, &recent->frames)
            *array_push(&stream->frames) = *frame;
    }
}

static void add_turns(struct database *database, uint64_t id, int64_t first, int64_t last,
                      struct trace_index *trace)
{
    struct statement *row =
        database_query(database,
                       "SELECT " EXTENT_COLUMNS ", turn FROM extents"
                       " WHERE trace = ? AND turn BETWEEN ? AND ? ORDER BY " EXTENT_ORDER,
                       "iii", id, first, last);

    while (database_step(database, row))
        read_extent(row, column_integer(row, 6), trace);
}

static int compare_positions(const void *a, const void *b)
{
    return COMPARE(((const struct frame_place *)a)->position,
                   ((const struct frame_place *)b)->position);
}

/* Frames that have been moved have a later turn than those that follow them. */
static void put_in_order(struct stream_index *stream)
{
    for (size_t i = 1; i < stream->frames.count; i++)
        if (compare_positions(&stream->frames.items[i - 1], &stream->frames.items[i]) > 0)
            array_sort(&stream->frames, compare_positions);
}

struct trace_index catalog_index_turns(struct catalog *catalog, uint64_t id, const json_t *turns,
                                       const struct segment_index *open)
{
    struct database *database = catalog->database;
    const struct trace_index *recent = map_get(&open->traces, id);
    struct trace_index trace = {.watermark = INT64_MIN};
    struct statement *row =
        database_query(database, "SELECT watermark, event_bytes FROM traces WHERE id = ?", "i", id);
    size_t index;
    json_t *range;

    while (database_step(database, row)) {
        trace.watermark = column_is_null(row, 0) ? INT64_MIN : column_integer(row, 0);
        trace.event_bytes = column_integer(row, 1);
    }
    if (!turns)
        add_turns(database, id, 0, INT64_MAX, &trace);
    json_array_foreach (turns, index, range)
        add_turns(database, id, json_integer_value(json_array_get(range, 0)),
                  json_integer_value(json_array_get(range, 1)), &trace);
    array_each (stream, &trace.streams)
        put_in_order(stream);
    if (recent)
        add_open_frames(&trace, recent);
    return trace;
}

struct trace_index catalog_index_trace(struct catalog *catalog, uint64_t id,
                                       const struct segment_index *open)
{
    return catalog_index_turns(catalog, id, nullptr, open);
}

uint64_t catalog_event_bytes(struct catalog *catalog, uint64_t id, const struct segment_index *open)
{
    const struct trace_index *recent = map_get(&open->traces, id);

    return database_run(catalog->database, "SELECT event_bytes FROM traces WHERE id = ?", "i", id) +
           (recent ? recent->event_bytes : 0);
}

uint64_t catalog_find_segment_to_scrub(struct catalog *catalog)
{
    return database_run(catalog->database, "SELECT min(segment) FROM segments_to_scrub", "");
}

void catalog_list_kept_frames(struct catalog *catalog, uint64_t segment, struct stream_index *kept)
{
    struct statement *row = database_query(
        catalog->database, "SELECT frames FROM extents WHERE segment = ?", "i", segment);

    while (database_step(catalog->database, row))
        read_frames(column_span(row, 0), segment, 0, kept);
}

void catalog_note_scrubbed(struct catalog *catalog, uint64_t segment)
{
    database_run(catalog->database, "DELETE FROM segments_to_scrub WHERE segment = ?", "i",
                 segment);
}
