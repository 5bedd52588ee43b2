/* The catalog's record of the journal: an extent is one stream's frames in one sealed segment. */
#include "store/catalog_parts.h"

void catalog_get_journal_end(struct catalog *catalog, uint32_t *segment, uint64_t *offset)
{
    *segment = database_run(catalog->database, "SELECT segment FROM journal", "");
    *offset = database_run(catalog->database, "SELECT size FROM journal", "");
}

void catalog_set_journal_end(struct catalog *catalog, uint32_t segment, uint64_t offset)
{
    database_run(catalog->database, "UPDATE journal SET segment = ?, size = ?", "ii",
                 (int64_t)segment, offset);
}

static void add_extent(struct catalog *catalog, uint64_t trace, uint32_t segment,
                       const struct stream_index *stream)
{
    const struct stream_label *label = &stream->label;
    struct buffer frames = {0};
    uint64_t size_bytes = 0;

    array_each (frame, &stream->frames) {
        put_varint(&frames, frame->position);
        put_varint(&frames, frame->plain_size);
        put_varint(&frames, frame->offset);
        put_varint(&frames, 2 * frame->size + frame->has_spare);
        size_bytes += frame_place_room(frame);
    }
    database_run(catalog->database, "INSERT INTO extents VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                 "iibiiiiiib", trace, (int64_t)segment, span_of_string(label->name),
                 (int64_t)label->content, (int64_t)label->byte_order, (int64_t)label->word_size,
                 stream->frames.items->position, stream_index_size(stream), size_bytes,
                 buffer_span(&frames));
    buffer_free(&frames);
}

static void read_frames(struct span frames, uint32_t segment, struct stream_index *stream)
{
    for (struct reader r = reader_over(frames, ORDER_LITTLE); r.left;) {
        struct frame_place *frame = array_push(&stream->frames);

        frame->segment = segment;
        frame->position = read_varint(&r);
        frame->plain_size = read_varint(&r);
        frame->offset = read_varint(&r);
        frame->size = read_varint(&r);
        frame->has_spare = frame->size % 2;
        frame->size /= 2;
    }
}

#define SCRUB "INSERT INTO segments_to_scrub "

void catalog_add_extents(struct catalog *catalog, const struct segment_index *index)
{
    struct database *database = catalog->database;
    size_t position = 0;

    for (struct map_entry *entry; (entry = map_next(&index->traces, &position));) {
        const struct trace_index *trace = entry->value;

        if (database_run(database,
                         "UPDATE traces SET journal_bytes = journal_bytes + ?2, watermark = CASE"
                         " WHEN watermark > ?3 THEN watermark ELSE ?3 END WHERE id = ?1"
                         " RETURNING state = 'deleted'",
                         "iii", entry->key, trace->stored_bytes, trace->watermark))
            database_run(database, SCRUB "VALUES (?) ON CONFLICT DO NOTHING", "i",
                         (int64_t)index->segment);
        else
            array_each (stream, &trace->streams)
                add_extent(catalog, entry->key, index->segment, stream);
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
        database_run(catalog->database, steps[i], "iibii", trace, (int64_t)(stream != NULL),
                     span_of_string(stream ?: ""), from, to);
}

static void add_open_frames(struct trace_index *trace, const struct trace_index *open)
{
    trace->watermark = MAX(trace->watermark, open->watermark);
    array_each (recent, &open->streams) {
        struct stream_index *stream = trace_index_stream(trace, &recent->label);

        array_each (frame, &recent->frames)
            *array_push(&stream->frames) = *frame;
    }
}

struct trace_index catalog_index_trace(struct catalog *catalog, uint64_t id,
                                       const struct segment_index *open)
{
    struct database *database = catalog->database;
    const struct trace_index *recent = map_get(&open->traces, id);
    struct trace_index trace = {
        .watermark =
            database_run(database, "SELECT coalesce(watermark, ?) FROM traces WHERE id = ?", "ii",
                         INT64_MIN, id)};
    sqlite3_stmt *row =
        database_query(database,
                       "SELECT stream, content, byte_order, word_size, segment, frames"
                       " FROM extents WHERE trace = ? ORDER BY segment",
                       "i", id);

    while (database_step(database, row)) {
        struct stream_label label = {"", sqlite3_column_int(row, 1), sqlite3_column_int(row, 2),
                                     sqlite3_column_int(row, 3)};
        struct span name = column_span(row, 0);

        if (name.size)
            memcpy(label.name, name.bytes, MIN(name.size, FRAME_MAX_NAME_SIZE));
        read_frames(column_span(row, 5), sqlite3_column_int(row, 4),
                    trace_index_stream(&trace, &label));
    }
    if (recent)
        add_open_frames(&trace, recent);
    return trace;
}

uint32_t catalog_find_segment_to_scrub(struct catalog *catalog)
{
    return database_run(catalog->database, "SELECT min(segment) FROM segments_to_scrub", "");
}

void catalog_list_kept_frames(struct catalog *catalog, uint32_t segment, struct stream_index *kept)
{
    sqlite3_stmt *row = database_query(
        catalog->database, "SELECT frames FROM extents WHERE segment = ?", "i", (int64_t)segment);

    while (database_step(catalog->database, row))
        read_frames(column_span(row, 0), segment, kept);
}

void catalog_note_scrubbed(struct catalog *catalog, uint32_t segment)
{
    database_run(catalog->database, "DELETE FROM segments_to_scrub WHERE segment = ?", "i",
                 (int64_t)segment);
}
