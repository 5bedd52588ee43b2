/* The catalog's record of the journal: an extent is one trace's frames in one sealed segment. */
#include "store/catalog_parts.h"

#include "store/extent.h"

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

void catalog_add_extent(struct catalog *catalog, uint64_t id, uint64_t segment,
                        const struct trace_index *trace)
{
    struct buffer frames = {};
    uint64_t size_bytes = extent_encode(trace, &frames);

    database_run(catalog->database,
                 "UPDATE traces SET journal_bytes = journal_bytes + ?2, watermark = CASE"
                 " WHEN watermark > ?3 THEN watermark ELSE ?3 END, turn = turn + ?4,"
                 " event_bytes = event_bytes + ?5 WHERE id = ?1",
                 "iiiii", id, trace->stored_bytes, trace->watermark, (int64_t)(size_bytes > 0),
                 trace->event_bytes);
    if (size_bytes)
        database_run(catalog->database,
                     "INSERT INTO extents VALUES"
                     " (?1, coalesce((SELECT turn FROM traces WHERE id = ?1), 1), ?2, ?3, ?4)",
                     "iiib", id, segment, size_bytes, buffer_span(&frames));
    buffer_free(&frames);
}

void catalog_read_extent(struct statement *row, struct trace_index *trace)
{
    uint64_t segment = column_integer(row, 0), turn = column_integer(row, 1);

    extent_decode(column_span(row, 2), segment, turn, trace);
}

#define SCRUB "INSERT INTO segments_to_scrub "

void catalog_scrub_segment(struct catalog *catalog, uint64_t segment)
{
    database_run(catalog->database, SCRUB "VALUES (?) ON CONFLICT DO NOTHING", "i", segment);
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
            catalog_add_extent(catalog, entry->key, index->segment, entry->value);
    }
}

void catalog_drop_extents(struct catalog *catalog, uint64_t id)
{
    database_run(catalog->database,
                 SCRUB
                 "SELECT DISTINCT segment FROM extents WHERE trace = ? ON CONFLICT DO NOTHING",
                 "i", id);
    database_run(catalog->database, "DELETE FROM extents WHERE trace = ?", "i", id);
    database_run(catalog->database, "UPDATE traces SET journal_bytes = 0 WHERE id = ?", "i", id);
}

/* What is left of an extent that has lost some of its frames. */
struct remnant {
    int64_t segment, turn;
    uint64_t size_bytes, dropped_bytes;
    struct buffer frames;
};

static uint64_t drop_from(struct trace_index *trace, frame_test_fn *is_dropped, const void *context)
{
    uint64_t dropped_bytes = 0;

    array_each (stream, &trace->streams) {
        size_t kept = 0;

        array_each (frame, &stream->frames) {
            if (is_dropped(context, &stream->label, frame))
                dropped_bytes += frame_place_room(frame);
            else
                stream->frames.items[kept++] = *frame;
        }
        stream->frames.count = kept;
    }
    return dropped_bytes;
}

static void store_remnant(struct catalog *catalog, uint64_t id, const struct remnant *remnant)
{
#define THE_EXTENT " WHERE trace = ?1 AND turn = ?2 AND segment = ?3"
    struct database *database = catalog->database;

    if (remnant->size_bytes)
        database_run(database, "UPDATE extents SET bytes = ?4, frames = ?5" THE_EXTENT, "iiiib", id,
                     remnant->turn, remnant->segment, remnant->size_bytes,
                     buffer_span(&remnant->frames));
    else
        database_run(database, "DELETE FROM extents" THE_EXTENT, "iii", id, remnant->turn,
                     remnant->segment);
    database_run(database, "UPDATE traces SET journal_bytes = journal_bytes - ? WHERE id = ?", "ii",
                 remnant->dropped_bytes, id);
    catalog_scrub_segment(catalog, remnant->segment);
}

void catalog_drop_frames(struct catalog *catalog, uint64_t id, frame_test_fn *is_dropped,
                         const void *context)
{
    struct statement *row = database_query(
        catalog->database, "SELECT " EXTENT_COLUMNS " FROM extents WHERE trace = ?", "i", id);
    ARRAY(struct remnant) remnants = {};

    while (database_step(catalog->database, row)) {
        struct remnant remnant = {column_integer(row, 0), column_integer(row, 1)};
        struct trace_index trace = {};

        catalog_read_extent(row, &trace);
        if ((remnant.dropped_bytes = drop_from(&trace, is_dropped, context))) {
            remnant.size_bytes = extent_encode(&trace, &remnant.frames);
            *array_push(&remnants) = remnant;
        }
        trace_index_clear(&trace);
    }
    array_each (remnant, &remnants) {
        store_remnant(catalog, id, remnant);
        buffer_free(&remnant->frames);
    }
    free(remnants.items);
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
                       "SELECT " EXTENT_COLUMNS
                       " FROM extents WHERE trace = ? AND turn BETWEEN ? AND ? ORDER BY turn",
                       "iii", id, first, last);

    while (database_step(database, row))
        catalog_read_extent(row, trace);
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
    trace_index_sort(&trace); /* frames that were moved have a later turn than those that follow */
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
    struct statement *row =
        database_query(catalog->database,
                       "SELECT " EXTENT_COLUMNS " FROM extents WHERE segment = ?", "i", segment);

    while (database_step(catalog->database, row)) {
        struct trace_index trace = {};

        catalog_read_extent(row, &trace);
        array_each (stream, &trace.streams)
            array_each (frame, &stream->frames)
                *array_push(&kept->frames) = *frame;
        trace_index_clear(&trace);
    }
}

void catalog_note_scrubbed(struct catalog *catalog, uint64_t segment)
{
    database_run(catalog->database, "DELETE FROM segments_to_scrub WHERE segment = ?", "i",
                 segment);
}
