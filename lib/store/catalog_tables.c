/* The catalog's record of table files. A stale file has rows that belong to no part any more. */
#include "store/catalog_parts.h"

#include <inttypes.h>

/* Merging a larger file costs as much as indexing it did, and spares queries little. */
enum { SMALL_FILE_BYTES = 4'000'000, SMALL_FILE_ROWS = 100'000 };

void stored_parts_clear(struct stored_parts *parts)
{
    array_each (part, parts)
        free(part->file.name);
    free(parts->items);
    *parts = (struct stored_parts){};
}

#define JOIN_SCHEMAS " JOIN schemas ON schemas.id = schema AND schemas.project = files.project"

#define SELECT_PARTS                                                                               \
    "SELECT files.id, schema, name, footer_offset, size, footer_checksum, trace, parts.rows,"      \
    " first_ts, last_ts, side_band, stale FROM parts JOIN files ON files.id = file" JOIN_SCHEMAS

static void read_parts(struct catalog *catalog, struct statement *row, struct stored_parts *parts)
{
    while (database_step(catalog->database, row))
        *array_push(parts) = (struct stored_part){
            .file = {column_integer(row, 0), column_integer(row, 1),
                     string_copy(column_string(row, 2)), column_integer(row, 3),
                     column_integer(row, 4), column_integer(row, 5), column_integer(row, 11)},
            .trace = column_integer(row, 6),
            .rows = column_integer(row, 7),
            .first_ts = column_integer(row, 8),
            .last_ts = column_integer(row, 9),
            .is_side_band = column_integer(row, 10),
        };
}

void catalog_parts_of_trace(struct catalog *catalog, uint64_t trace, int64_t from_ts,
                            struct stored_parts *parts)
{
    read_parts(catalog,
               database_query(catalog->database, SELECT_PARTS " WHERE trace = ? AND last_ts >= ?",
                              "ii", trace, from_ts),
               parts);
}

void catalog_bare_parts_of_trace(struct catalog *catalog, uint64_t trace, int64_t from_ts,
                                 struct stored_parts *parts)
{
    struct statement *row = database_query(
        catalog->database,
        "SELECT file, rows, first_ts, last_ts FROM parts WHERE trace = ? AND last_ts >= ?", "ii",
        trace, from_ts);

    while (database_step(catalog->database, row))
        *array_push(parts) = (struct stored_part){{column_integer(row, 0)},
                                                  trace,
                                                  column_integer(row, 1),
                                                  column_integer(row, 2),
                                                  column_integer(row, 3)};
}

void catalog_parts_of_file(struct catalog *catalog, int64_t file, struct stored_parts *parts)
{
    read_parts(catalog,
               database_query(catalog->database, SELECT_PARTS " WHERE file = ?", "i", file), parts);
}

json_t *catalog_get_schema(struct catalog *catalog, uint64_t id)
{
    return database_json(catalog->database,
                         "SELECT description FROM schemas WHERE" IN_PROJECT "AND id = ?2", "si",
                         catalog->project, id);
}

json_t *catalog_get_checkpoint(struct catalog *catalog, uint64_t trace)
{
    return database_json(catalog->database, "SELECT checkpoint FROM traces WHERE id = ?", "i",
                         trace);
}

bool catalog_has_file(struct catalog *catalog, const char *name)
{
    return database_run(catalog->database, "SELECT 1 FROM files WHERE name = ?", "s", name);
}

/* Small files are merged with their like, so that a row is rewritten only a few times. */
static int64_t tier_of_file(const json_t *file)
{
    int64_t digits = 0;

    if (json_integer_at(file, "size") < SMALL_FILE_BYTES &&
        json_integer_at(file, "rows") < SMALL_FILE_ROWS)
        for (int64_t rows = json_integer_at(file, "rows"); rows; rows /= 10)
            digits++;
    return digits;
}

/* A stale file comes first, and then eight or more of a tier. */
json_t *catalog_choose_merge(struct catalog *catalog, struct project *project)
{
#define UNCLAIMED " AND id NOT IN (SELECT subject FROM claims WHERE kind = 'file')"
#define STALE_FILE "SELECT id, project FROM files WHERE stale = 1" UNCLAIMED " LIMIT 1"
#define SMALL_FILES " FROM files WHERE tier > 0" UNCLAIMED
    struct database *database = catalog->database;
    json_t *ids = json_array();
    struct statement *row =
        database_run(database, STALE_FILE, "")
            ? database_query(database, STALE_FILE, "")
            : database_query(database,
                             "SELECT id, project" SMALL_FILES " AND (project, schema, tier) ="
                             " (SELECT project, schema, tier" SMALL_FILES
                             " GROUP BY 1, 2, 3 HAVING count(*) >= 8 LIMIT 1)"
                             " ORDER BY id LIMIT 64",
                             "");

    while (database_step(database, row)) {
        json_array_append_new(ids, json_integer(column_integer(row, 0)));
        column_copy(row, 1, project->name);
    }
    if (json_array_size(ids))
        return ids;
    json_decref(ids);
    return nullptr;
}

void catalog_drop_parts(struct catalog *catalog, uint64_t trace)
{
    database_run(catalog->database,
                 "UPDATE files SET stale = 1 WHERE id IN (SELECT file FROM parts WHERE trace = ?)",
                 "i", trace);
    database_run(catalog->database, "DELETE FROM parts WHERE trace = ?", "i", trace);
    database_run(catalog->database, "DELETE FROM symbol_uses WHERE trace = ?", "i", trace);
    database_run(
        catalog->database,
        "UPDATE traces SET generation = generation + 1, summary = NULL, checkpoint = origin,"
        " state = CASE state WHEN 'ready' THEN 'indexing' ELSE state END WHERE id = ?",
        "i", trace);
}

/* The trace, unless it has been deleted or its tables discarded since the job read it. */
#define CURRENT_TRACE " FROM traces WHERE id = ?1 AND generation = ?2 AND state != 'deleted'"

static bool is_current(struct catalog *catalog, json_t *entry)
{
    return database_run(catalog->database, "SELECT 1" CURRENT_TRACE, "ii",
                        json_integer_at(entry, "trace"), json_integer_at(entry, "generation"));
}

static void publish_file(struct catalog *catalog, const char *project, json_t *file)
{
    struct database *database = catalog->database;
    json_t *schema = json_object_get(file, "schema"), *part;
    int64_t schema_id = json_integer_at(file, "schema_id");
    size_t index;

    database_run(database, "INSERT INTO schemas VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
                 "issij", schema_id, project, json_string_at(schema, "type"),
                 (int64_t)json_is_true(json_object_get(schema, "side_band")), schema);
    int64_t id =
        database_run(database,
                     "INSERT INTO files (project, schema, name, footer_offset, size,"
                     " footer_checksum, rows, tier) VALUES (?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
                     "sisiiiii", project, schema_id, json_string_at(file, "name"),
                     json_integer_at(file, "footer_offset"), json_integer_at(file, "size"),
                     json_integer_at(file, "footer_checksum"), json_integer_at(file, "rows"),
                     tier_of_file(file));

    json_array_foreach (json_object_get(file, "parts"), index, part)
        database_run(database, "INSERT INTO parts SELECT ?1, ?6, ?3, ?4, ?5" CURRENT_TRACE,
                     "iiiiii", json_integer_at(part, "trace"), json_integer_at(part, "generation"),
                     id, json_integer_at(part, "rows"), json_integer_at(part, "first_ts"),
                     json_integer_at(part, "last_ts"));
    database_run(database,
                 "UPDATE files SET stale = 1 WHERE id = ?1 AND ?2 > (SELECT count(*) FROM parts"
                 " JOIN traces ON traces.id = trace WHERE file = ?1"
                 " AND first_ts >= coalesce(kept_from, first_ts))",
                 "ii", id, (int64_t)json_array_size(json_object_get(file, "parts")));
}

static void publish_trace(struct catalog *catalog, json_t *entry)
{
    int64_t trace = json_integer_at(entry, "trace");

    database_run(catalog->database,
                 "UPDATE traces SET summary = ?, checkpoint = ?,"
                 " state = CASE ? WHEN 1 THEN 'ready' ELSE state END WHERE id = ?",
                 "jjii", json_object_get(entry, "summary"), json_object_get(entry, "checkpoint"),
                 (int64_t)json_is_true(json_object_get(entry, "is_done")), trace);
    if (!json_object_size(json_object_get(entry, "symbol_uses")))
        return;
    catalog_add_symbol_uses(catalog, trace, json_object_get(entry, "symbol_uses"));
    catalog_apply_new_symbols(catalog, trace);
}

void catalog_publish(struct catalog *catalog, json_t *outcome)
{
    struct database *database = catalog->database;
    size_t index;
    json_t *entry, *current = json_array();

    json_array_foreach (json_object_get(outcome, "traces"), index, entry)
        if (is_current(catalog, entry))
            json_array_append(current, entry);
    json_array_foreach (current, index, entry)
        catalog_add_mark(catalog, entry);
    json_array_foreach (json_object_get(outcome, "files"), index, entry)
        publish_file(catalog, json_string_at(outcome, "project"), entry);
    json_array_foreach (json_object_get(outcome, "replaced"), index, entry) {
        int64_t file = json_integer_value(entry);

        database_run(database, "DELETE FROM parts WHERE file = ?", "i", file);
        database_run(database, "UPDATE files SET stale = 1 WHERE id = ?", "i", file);
    }
    json_array_foreach (current, index, entry)
        publish_trace(catalog, entry);
    json_decref(current);
}

void catalog_discard_file(struct catalog *catalog, int64_t file)
{
    struct stored_parts parts = {};

    catalog_parts_of_file(catalog, file, &parts);
    array_each (part, &parts)
        catalog_drop_parts(catalog, part->trace);
    stored_parts_clear(&parts);
}

size_t catalog_discard_tables(struct catalog *catalog, uint64_t id)
{
    json_t *traces = database_list(
        catalog->database,
        "UPDATE traces SET error = NULL, state = CASE WHEN state != 'failed' THEN state"
        " WHEN closed = 1 THEN 'indexing' ELSE 'interrupted' END WHERE ? IN (0, id)"
        " AND symbols IS NULL AND state NOT IN ('unlisted', 'deleted') RETURNING id",
        "i", id);
    size_t count = json_array_size(traces);

    for (size_t i = 0; i < count; i++)
        catalog_drop_parts(catalog, json_integer_value(json_array_get(traces, i)));
    json_decref(traces);
    return count;
}

void catalog_update_tables(struct catalog *catalog)
{
    if (database_run(
            catalog->database,
            "UPDATE journal SET tables_version = ?1 WHERE tables_version != ?1 RETURNING 1", "i",
            (int64_t)TABLES_VERSION))
        catalog_discard_tables(catalog, 0);
}

json_t *catalog_take_unused_files(struct catalog *catalog)
{
    return database_list(catalog->database,
                         "DELETE FROM files WHERE stale = 1 AND NOT EXISTS"
                         " (SELECT 1 FROM parts WHERE file = id) RETURNING name",
                         "");
}
