/* The catalog's record of table files. A stale file has rows that belong to no part any more. */
#include "store/catalog_parts.h"

void stored_parts_clear(struct stored_parts *parts)
{
    array_each (part, parts)
        free(part->file.name);
    free(parts->items);
    *parts = (struct stored_parts){0};
}

#define SELECT_PARTS                                                                               \
    "SELECT files.id, schema, name, footer_offset, size, footer_checksum, trace, parts.rows, "     \
    "first_ts,"                                                                                    \
    " last_ts, side_band FROM parts JOIN files ON files.id = file JOIN schemas ON schemas.id = "   \
    "schema"

static void read_parts(struct catalog *catalog, sqlite3_stmt *row, struct stored_parts *parts)
{
    while (database_step(catalog->database, row))
        *array_push(parts) = (struct stored_part){
            .file = {sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
                     string_copy(column_string(row, 2)), sqlite3_column_int64(row, 3),
                     sqlite3_column_int64(row, 4), sqlite3_column_int64(row, 5)},
            .trace = sqlite3_column_int64(row, 6),
            .rows = sqlite3_column_int64(row, 7),
            .first_ts = sqlite3_column_int64(row, 8),
            .last_ts = sqlite3_column_int64(row, 9),
            .is_side_band = sqlite3_column_int(row, 10),
        };
}

void catalog_parts_of_trace(struct catalog *catalog, uint64_t trace, struct stored_parts *parts)
{
    read_parts(catalog,
               database_query(catalog->database, SELECT_PARTS " WHERE trace = ?", "i", trace),
               parts);
}

void catalog_parts_of_file(struct catalog *catalog, int64_t file, struct stored_parts *parts)
{
    read_parts(catalog,
               database_query(catalog->database, SELECT_PARTS " WHERE file = ?", "i", file), parts);
}

json_t *catalog_get_schema(struct catalog *catalog, uint64_t id)
{
    return database_json(catalog->database, "SELECT description FROM schemas WHERE id = ?", "i",
                         id);
}

json_t *catalog_get_checkpoint(struct catalog *catalog, uint64_t trace)
{
    return database_json(catalog->database, "SELECT checkpoint FROM traces WHERE id = ?", "i",
                         trace);
}

json_t *catalog_list_files(struct catalog *catalog)
{
    return database_json(
        catalog->database,
        "SELECT json_group_array(json_object('type', type, 'schema', printf('%016x',"
        " schema), 'path', name, 'rows', rows, 'bytes', size)) FROM (SELECT * FROM files"
        " JOIN schemas ON schemas.id = schema ORDER BY type, files.id)",
        "");
}

bool catalog_has_file(struct catalog *catalog, const char *name)
{
    return database_run(catalog->database, "SELECT 1 FROM files WHERE name = ?", "s", name);
}

/*
 * A stale file comes first. Otherwise small files are merged with their like, eight or more at a
 * time, by the number of digits in their row count, so that a row is rewritten only a few times.
 */
json_t *catalog_choose_merge(struct catalog *catalog)
{
    return database_json(catalog->database,
                         "SELECT json_array(id) FROM files WHERE stale UNION ALL"
                         " SELECT (SELECT json_group_array(id) FROM (SELECT id FROM files"
                         "  WHERE schema = tier.schema AND length(rows) = digits"
                         "  AND size < 4000000 ORDER BY id LIMIT 64))"
                         " FROM (SELECT schema, length(rows) AS digits FROM files"
                         "  WHERE size < 4000000 GROUP BY 1, 2 HAVING count(*) >= 8) AS tier"
                         " LIMIT 1",
                         "");
}

void catalog_drop_parts(struct catalog *catalog, uint64_t trace)
{
    database_run(catalog->database,
                 "UPDATE files SET stale = 1 WHERE id IN (SELECT file FROM parts WHERE trace = ?)",
                 "i", trace);
    database_run(catalog->database, "DELETE FROM parts WHERE trace = ?", "i", trace);
    database_run(catalog->database, "DELETE FROM symbol_uses WHERE trace = ?", "i", trace);
    database_run(catalog->database,
                 "UPDATE traces SET generation = generation + 1, summary = NULL, checkpoint = NULL,"
                 " state = iif(state = 'ready', 'indexing', state) WHERE id = ?",
                 "i", trace);
}

/* Whether nothing has deleted the trace or discarded its tables since the job read it. */
static bool is_current(struct catalog *catalog, json_t *entry)
{
    return database_run(
        catalog->database,
        "SELECT 1 FROM traces WHERE id = ? AND generation = ? AND state != 'deleted'", "ii",
        json_integer_at(entry, "trace"), json_integer_at(entry, "generation"));
}

static void publish_file(struct catalog *catalog, json_t *file)
{
    struct database *database = catalog->database;
    json_t *schema = json_object_get(file, "schema"), *part;
    int64_t schema_id = json_integer_at(file, "schema_id");
    size_t index;

    database_run(database, "INSERT OR IGNORE INTO schemas VALUES (?, ?, ?, ?)", "isij", schema_id,
                 json_string_at(schema, "type"),
                 (int64_t)json_is_true(json_object_get(schema, "side_band")), schema);
    int64_t id =
        database_run(database,
                     "INSERT INTO files (schema, name, footer_offset, size, footer_checksum,"
                     " rows) VALUES (?, ?, ?, ?, ?, ?) RETURNING id",
                     "isiiii", schema_id, json_string_at(file, "name"),
                     json_integer_at(file, "footer_offset"), json_integer_at(file, "size"),
                     json_integer_at(file, "footer_checksum"), json_integer_at(file, "rows"));

    json_array_foreach (json_object_get(file, "parts"), index, part) {
        if (is_current(catalog, part))
            database_run(database, "INSERT INTO parts VALUES (?, ?, ?, ?, ?)", "iiiii",
                         json_integer_at(part, "trace"), id, json_integer_at(part, "rows"),
                         json_integer_at(part, "first_ts"), json_integer_at(part, "last_ts"));
        else
            database_run(database, "UPDATE files SET stale = 1 WHERE id = ?", "i", id);
    }
}

static void publish_trace(struct catalog *catalog, json_t *entry)
{
    int64_t trace = json_integer_at(entry, "trace");

    database_run(catalog->database,
                 "UPDATE traces SET summary = ?, checkpoint = ?, state = iif(?, 'ready', state) "
                 "WHERE id = ?",
                 "jjii", json_object_get(entry, "summary"), json_object_get(entry, "checkpoint"),
                 (int64_t)json_is_true(json_object_get(entry, "is_done")), trace);
    catalog_add_symbol_uses(catalog, trace, json_object_get(entry, "symbol_uses"));
    catalog_apply_new_symbols(catalog, trace);
}

void catalog_publish(struct catalog *catalog, json_t *outcome)
{
    struct database *database = catalog->database;
    size_t index;
    json_t *entry;

    json_array_foreach (json_object_get(outcome, "files"), index, entry)
        publish_file(catalog, entry);
    json_array_foreach (json_object_get(outcome, "replaced"), index, entry) {
        int64_t file = json_integer_value(entry);

        database_run(database, "DELETE FROM parts WHERE file = ?", "i", file);
        database_run(database, "UPDATE files SET stale = 1 WHERE id = ?", "i", file);
    }
    json_array_foreach (json_object_get(outcome, "traces"), index, entry)
        if (is_current(catalog, entry))
            publish_trace(catalog, entry);
}

void catalog_discard_file(struct catalog *catalog, int64_t file)
{
    struct stored_parts parts = {0};

    catalog_parts_of_file(catalog, file, &parts);
    array_each (part, &parts)
        catalog_drop_parts(catalog, part->trace);
    stored_parts_clear(&parts);
}

json_t *catalog_take_unused_files(struct catalog *catalog)
{
    json_t *names = json_array();
    sqlite3_stmt *row = database_query(catalog->database,
                                       "DELETE FROM files WHERE stale AND NOT EXISTS"
                                       " (SELECT 1 FROM parts WHERE file = id) RETURNING name",
                                       "");

    while (database_step(catalog->database, row))
        json_array_append_new(names, json_string(column_string(row, 0)));
    return names;
}
