/* The catalog's tables, and its traces. */
#include "store/catalog_parts.h"

enum { CATALOG_VERSION = 1 };

static const char tables[] =
    "CREATE TABLE journal (segment INTEGER NOT NULL, size INTEGER NOT NULL);"
    "INSERT INTO journal VALUES (1, 0);"

    "CREATE TABLE traces (sequence INTEGER PRIMARY KEY, id INTEGER NOT NULL UNIQUE,"
    "  state TEXT NOT NULL, closed INTEGER NOT NULL DEFAULT 0, pinned INTEGER NOT NULL DEFAULT 0,"
    "  generation INTEGER NOT NULL DEFAULT 0, watermark INTEGER,"
    "  key TEXT, symbols TEXT, description TEXT, summary TEXT, error TEXT, checkpoint TEXT);"
    "CREATE INDEX traces_by_key ON traces (key);"
    "CREATE INDEX traces_by_symbols ON traces (symbols) WHERE symbols IS NOT NULL;"
    "CREATE INDEX traces_by_state ON traces (state);"

    "CREATE TABLE symbol_uses (symbols TEXT NOT NULL, trace INTEGER NOT NULL, found INTEGER NOT "
    "NULL,"
    "  PRIMARY KEY (symbols, trace)) WITHOUT ROWID;"
    "CREATE INDEX symbol_uses_by_trace ON symbol_uses (trace);"

    "CREATE TABLE extents (trace INTEGER NOT NULL, segment INTEGER NOT NULL, stream BLOB NOT NULL,"
    "  content INTEGER NOT NULL, byte_order INTEGER NOT NULL, word_size INTEGER NOT NULL,"
    "  frames BLOB NOT NULL);"
    "CREATE INDEX extents_by_trace ON extents (trace, segment);"
    "CREATE INDEX extents_by_segment ON extents (segment);"

    "CREATE TABLE schemas (id INTEGER PRIMARY KEY, type TEXT NOT NULL, side_band INTEGER NOT NULL,"
    "  description TEXT NOT NULL);"

    "CREATE TABLE files (id INTEGER PRIMARY KEY AUTOINCREMENT, schema INTEGER NOT NULL,"
    "  name TEXT NOT NULL UNIQUE, footer_offset INTEGER NOT NULL, size INTEGER NOT NULL,"
    "  footer_checksum INTEGER NOT NULL, rows INTEGER NOT NULL, stale INTEGER NOT NULL DEFAULT 0);"
    "CREATE INDEX stale_files ON files (id) WHERE stale;"

    "CREATE TABLE parts (trace INTEGER NOT NULL, file INTEGER NOT NULL, rows INTEGER NOT NULL,"
    "  first_ts INTEGER NOT NULL, last_ts INTEGER NOT NULL, PRIMARY KEY (trace, file)) WITHOUT "
    "ROWID;"
    "CREATE INDEX parts_by_file ON parts (file);"

    "PRAGMA user_version = 1;";

static const char *const state_names[] = {
    [TRACE_LIVE] = "live",       [TRACE_INTERRUPTED] = "interrupted", [TRACE_INDEXING] = "indexing",
    [TRACE_READY] = "ready",     [TRACE_FAILED] = "failed",           [TRACE_UNLISTED] = "unlisted",
    [TRACE_DELETED] = "deleted",
};

static int check_version(struct catalog *catalog, bool writable, struct error *err)
{
    catalog_begin(catalog, writable);
    int64_t version = database_run(catalog->database, "PRAGMA user_version", "");

    if (!version && writable)
        database_script(catalog->database, tables);
    if (catalog_end(catalog, err))
        return -1;
    if (version > CATALOG_VERSION)
        return fail(err, E_CONFLICT,
                    "the data was written by a newer Tracewell (format %d, not %d)", (int)version,
                    CATALOG_VERSION);
    return 0;
}

struct catalog *catalog_open(const char *directory, bool writable, struct error *err)
{
    struct catalog *catalog = allocate(1, sizeof *catalog);
    char *path = string_format("%s/catalog.db", directory);

    catalog->database = database_open(path, writable, err);
    free(path);
    if (catalog->database && check_version(catalog, writable, err) == 0)
        return catalog;
    catalog_close(catalog);
    return NULL;
}

void catalog_close(struct catalog *catalog)
{
    if (catalog)
        database_close(catalog->database);
    free(catalog);
}

void catalog_begin(struct catalog *catalog, bool durable)
{
    database_begin(catalog->database, durable);
}

int catalog_end(struct catalog *catalog, struct error *err)
{
    return database_end(catalog->database, err);
}

void catalog_abandon(struct catalog *catalog)
{
    database_abandon(catalog->database);
}

void trace_clear(struct trace *trace)
{
    json_decref(trace->description);
    json_decref(trace->summary);
    json_decref(trace->error);
    *trace = (struct trace){0};
}

void traces_clear(struct traces *traces)
{
    array_each (trace, traces)
        trace_clear(trace);
    free(traces->items);
    *traces = (struct traces){0};
}

const char *trace_state_name(enum trace_state state)
{
    return state_names[state];
}

#define SELECT_TRACES                                                                              \
    "SELECT id, sequence, state, closed, pinned, generation, description, summary, error"          \
    " FROM traces WHERE state NOT IN ('unlisted', 'deleted')"

static struct trace read_trace(sqlite3_stmt *row)
{
    enum trace_state state = TRACE_LIVE;

    while (state < TRACE_DELETED && strcmp(state_names[state], column_string(row, 2)) != 0)
        state++;
    return (struct trace){
        .id = sqlite3_column_int64(row, 0),
        .sequence = sqlite3_column_int64(row, 1),
        .state = state,
        .is_closed = sqlite3_column_int(row, 3),
        .is_pinned = sqlite3_column_int(row, 4),
        .generation = sqlite3_column_int64(row, 5),
        .description = column_json(row, 6),
        .summary = column_json(row, 7),
        .error = column_json(row, 8),
    };
}

bool catalog_get_trace(struct catalog *catalog, uint64_t id, struct trace *trace)
{
    sqlite3_stmt *row = database_query(catalog->database, SELECT_TRACES " AND id = ?", "i", id);

    *trace = (struct trace){0};
    while (database_step(catalog->database, row))
        *trace = read_trace(row);
    return trace->id;
}

void catalog_list_traces(struct catalog *catalog, struct traces *traces)
{
    sqlite3_stmt *row = database_query(
        catalog->database, SELECT_TRACES " AND symbols IS NULL ORDER BY sequence DESC", "");

    while (database_step(catalog->database, row))
        *array_push(traces) = read_trace(row);
}

uint64_t catalog_find_key(struct catalog *catalog, const char *key)
{
    return database_run(catalog->database,
                        "SELECT id FROM traces WHERE key = ? AND state != 'failed'", "s", key);
}

json_t *catalog_list_unindexed(struct catalog *catalog, bool only_dropped)
{
    return database_json(catalog->database,
                         "SELECT json_group_array(id) FROM (SELECT id FROM traces WHERE state IN"
                         " ('live', 'interrupted', 'indexing') AND symbols IS NULL"
                         " AND (NOT ? OR generation AND summary IS NULL) ORDER BY sequence)",
                         "i", (int64_t)only_dropped);
}

void catalog_add_trace(struct catalog *catalog, uint64_t id, json_t *description)
{
    bool is_unlisted = json_is_true(json_object_get(description, "unlisted"));

    database_run(catalog->database,
                 "INSERT OR IGNORE INTO traces (id, state, key, symbols, description) VALUES (?, "
                 "?, ?, ?, ?)",
                 "isssj", id, state_names[is_unlisted ? TRACE_UNLISTED : TRACE_INTERRUPTED],
                 json_string_at(description, "key"), json_string_at(description, "symbols"),
                 description);
}

void catalog_close_trace(struct catalog *catalog, uint64_t id)
{
    database_run(catalog->database,
                 "UPDATE traces SET closed = 1, state = CASE WHEN symbols IS NOT NULL THEN 'ready'"
                 " WHEN state IN ('live', 'interrupted', 'unlisted') THEN 'indexing' ELSE state "
                 "END WHERE id = ?",
                 "i", id);
    catalog_apply_new_symbols(catalog, id);
}

void catalog_set_connected(struct catalog *catalog, uint64_t id, bool is_connected)
{
    database_run(catalog->database,
                 "UPDATE traces SET state = ? WHERE id = ? AND state IN ('live', 'interrupted')",
                 "si", state_names[is_connected ? TRACE_LIVE : TRACE_INTERRUPTED], id);
}

void catalog_edit_trace(struct catalog *catalog, const struct trace *trace)
{
    database_run(catalog->database, "UPDATE traces SET description = ?, pinned = ? WHERE id = ?",
                 "jii", trace->description, (int64_t)trace->is_pinned, trace->id);
}

void catalog_fail_trace(struct catalog *catalog, uint64_t id, const struct error *err)
{
    json_t *error = json_from_error(err);

    database_run(
        catalog->database,
        "UPDATE traces SET state = 'failed', error = ? WHERE id = ? AND state != 'deleted'", "ji",
        error, id);
    catalog_drop_parts(catalog, id);
    json_decref(error);
}

/* The row stays, emptied, so that neither a sender nor the journal can bring the trace back. */
void catalog_delete_trace(struct catalog *catalog, uint64_t id)
{
    database_run(catalog->database, "REPLACE INTO traces (id, state) VALUES (?, 'deleted')", "i",
                 id);
    catalog_drop_parts(catalog, id);
}

void catalog_drop_connections(struct catalog *catalog)
{
    database_script(
        catalog->database,
        "UPDATE traces SET state = 'interrupted' WHERE state = 'live';"
        "UPDATE traces SET state = 'deleted', description = NULL WHERE state = 'unlisted'");
}
