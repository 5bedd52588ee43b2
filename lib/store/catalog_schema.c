/* Opening the catalog, and its tables. */
#include "store/catalog_parts.h"

#include <errno.h>
#include <unistd.h>

#define CATALOG_FILE "catalog.db"

enum { CATALOG_VERSION = 4 };

// clang-format off
static const char *const tables[] = {
    "CREATE TABLE journal (segment INTEGER NOT NULL, size INTEGER NOT NULL,"
    "  epoch INTEGER NOT NULL, tables_version INTEGER NOT NULL)",
    "INSERT INTO journal VALUES (1, 0, 0, 0)",

    "CREATE TABLE traces (sequence INTEGER PRIMARY KEY AUTOINCREMENT, id INTEGER NOT NULL UNIQUE,"
    "  project TEXT NOT NULL, owner TEXT, key TEXT, symbols TEXT, digest TEXT, twin INTEGER,"
    "  state TEXT NOT NULL, closed INTEGER NOT NULL DEFAULT 0, pinned INTEGER NOT NULL DEFAULT 0,"
    "  generation INTEGER NOT NULL DEFAULT 0, watermark INTEGER, kept_from INTEGER,"
    "  active INTEGER NOT NULL DEFAULT 0, epoch INTEGER NOT NULL DEFAULT 0,"
    "  journal_bytes INTEGER NOT NULL DEFAULT 0, turn INTEGER NOT NULL DEFAULT 1,"
    "  event_bytes INTEGER NOT NULL DEFAULT 0,"
    "  holder INTEGER NOT NULL DEFAULT 0, likeness INTEGER NOT NULL DEFAULT 0,"
    "  description TEXT, summary TEXT, error TEXT, checkpoint TEXT, origin TEXT) " OFTEN_UPDATED,
    "CREATE INDEX traces_by_key ON traces (key)",
    "CREATE INDEX traces_by_symbols ON traces (symbols) WHERE symbols IS NOT NULL",
    "CREATE INDEX traces_by_digest ON traces (digest, likeness) WHERE digest IS NOT NULL",
    "CREATE INDEX traces_by_state ON traces (state)",

    "CREATE TABLE symbol_uses (symbols TEXT NOT NULL, trace INTEGER NOT NULL,"
    "  found INTEGER NOT NULL, PRIMARY KEY (symbols, trace)) WITHOUT ROWID",
    "CREATE INDEX symbol_uses_by_trace ON symbol_uses (trace)",

    "CREATE TABLE extents (trace INTEGER NOT NULL, turn INTEGER NOT NULL, segment INTEGER NOT NULL,"
    "  bytes INTEGER NOT NULL, frames BLOB NOT NULL)",
    "CREATE INDEX extents_by_trace ON extents (trace, turn)",
    "CREATE INDEX extents_by_segment ON extents (segment)",

    "CREATE TABLE segments_to_scrub (segment INTEGER PRIMARY KEY)",

    "CREATE TABLE marks (epoch INTEGER NOT NULL, trace INTEGER NOT NULL, ts INTEGER NOT NULL,"
    "  checkpoint TEXT NOT NULL, spent TEXT NOT NULL, PRIMARY KEY (trace, epoch))",
    "CREATE INDEX marks_by_epoch ON marks (epoch)",

    "CREATE TABLE schemas (id INTEGER NOT NULL, project TEXT NOT NULL, type TEXT NOT NULL,"
    "  side_band INTEGER NOT NULL, description TEXT NOT NULL, PRIMARY KEY (id, project))",

    "CREATE TABLE files (id INTEGER PRIMARY KEY AUTOINCREMENT, project TEXT NOT NULL,"
    "  schema INTEGER NOT NULL, name TEXT NOT NULL UNIQUE, footer_offset INTEGER NOT NULL,"
    "  size INTEGER NOT NULL, footer_checksum INTEGER NOT NULL, rows INTEGER NOT NULL,"
    "  stale INTEGER NOT NULL DEFAULT 0, tier INTEGER NOT NULL DEFAULT 0)",
    "CREATE INDEX small_files ON files (project, schema, tier, id) WHERE tier > 0",
    "CREATE INDEX stale_files ON files (id) WHERE stale = 1",

    "CREATE TABLE parts (trace INTEGER NOT NULL, last_ts INTEGER NOT NULL, file INTEGER NOT NULL,"
    "  rows INTEGER NOT NULL, first_ts INTEGER NOT NULL,"
    "  PRIMARY KEY (trace, last_ts, file)) WITHOUT ROWID",
    "CREATE INDEX parts_by_file ON parts (file)",

    "CREATE TABLE tokens (id INTEGER PRIMARY KEY, hash BLOB NOT NULL UNIQUE, project TEXT NOT NULL,"
    "  scopes INTEGER NOT NULL, name TEXT NOT NULL, host TEXT NOT NULL, created INTEGER NOT NULL,"
    "  expires INTEGER NOT NULL, revoked INTEGER NOT NULL)",
    "CREATE INDEX revoked_tokens ON tokens (id) WHERE revoked != 0",

    "CREATE TABLE audit (sequence INTEGER PRIMARY KEY AUTOINCREMENT, project TEXT NOT NULL,"
    "  entry TEXT NOT NULL)",

    "CREATE TABLE fleet (project TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL,"
    "  document TEXT, revision INTEGER NOT NULL DEFAULT 1,"
    "  PRIMARY KEY (project, kind, name)) WITHOUT ROWID",
    "CREATE INDEX fleet_by_revision ON fleet (revision)",

    /* The rest stay empty on a single server. */
    "CREATE TABLE servers (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL,"
    "  last_segment INTEGER NOT NULL DEFAULT 0, horizon INTEGER NOT NULL)",

    "CREATE TABLE claims (kind TEXT NOT NULL, subject INTEGER NOT NULL, server INTEGER NOT NULL,"
    "  tag INTEGER NOT NULL, PRIMARY KEY (kind, subject))",

    "CREATE TABLE segments (id INTEGER PRIMARY KEY, size INTEGER NOT NULL, epoch INTEGER NOT NULL,"
    "  damaged INTEGER NOT NULL DEFAULT 0)",
    "CREATE INDEX segments_by_size ON segments (size)",

    "CREATE TABLE garbage (name TEXT PRIMARY KEY, horizon INTEGER NOT NULL, since INTEGER NOT NULL)",
    "CREATE INDEX garbage_by_age ON garbage (since)",

    "CREATE TABLE secrets (name TEXT PRIMARY KEY, content BLOB NOT NULL)",
};
// clang-format on

static void create_tables(struct catalog *catalog)
{
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        database_run(catalog->database, tables[i], "");
    database_set_version(catalog->database, CATALOG_VERSION);
}

static int check_version(struct catalog *catalog, bool writable, struct error *err)
{
    catalog_begin(catalog, writable ? TO_WRITE_DURABLY : TO_READ);
    int version = (int)database_get_version(catalog->database);

    if (!version && writable) {
        create_tables(catalog);
        version = CATALOG_VERSION;
        catalog->is_new = true;
    }
    if (catalog_end(catalog, err))
        return -1;
    if (!version)
        return fail(err, E_NOT_FOUND, "the catalog is empty");
    if (version != CATALOG_VERSION)
        return fail(err, E_CONFLICT, "the data was written by %s Tracewell (format %d, not %d)",
                    version > CATALOG_VERSION ? "a newer" : "an older", version, CATALOG_VERSION);
    return 0;
}

/* Takes the database, which is NULL if it did not open. */
static struct catalog *catalog_new(struct database *database, bool writable, struct error *err)
{
    struct catalog *catalog = allocate(1, sizeof *catalog);

    if ((catalog->database = database) && check_version(catalog, writable, err) == 0)
        return catalog;
    catalog_close(catalog);
    return nullptr;
}

struct catalog *catalog_open(const char *directory, bool writable, struct error *err)
{
    char *path = string_format("%s/" CATALOG_FILE, directory);
    struct database *database = database_open_sqlite(path, writable, err);

    free(path);
    return catalog_new(database, writable, err);
}

struct catalog *catalog_connect(const char *url, bool may_create, struct error *err)
{
    return catalog_new(database_open_postgres(url, err), may_create, err);
}

/* One that cannot be looked for may be there, and opening it will tell why not. */
bool catalog_is_in(const char *directory)
{
    char *path = string_format("%s/" CATALOG_FILE, directory);
    bool is_there = access(path, F_OK) == 0 || (errno != ENOENT && errno != ENOTDIR);

    free(path);
    return is_there;
}

void catalog_close(struct catalog *catalog)
{
    if (catalog)
        database_close(catalog->database);
    free(catalog);
}

void catalog_begin(struct catalog *catalog, enum transaction transaction)
{
    database_begin(catalog->database, transaction);
}

int catalog_end(struct catalog *catalog, struct error *err)
{
    return database_end(catalog->database, err);
}

void catalog_abandon(struct catalog *catalog)
{
    database_abandon(catalog->database);
}

void catalog_confine(struct catalog *catalog, const char *project)
{
    catalog->project = project;
}

bool catalog_is_new(const struct catalog *catalog)
{
    return catalog->is_new;
}

bool catalog_purge(struct catalog *catalog)
{
    return database_empty_log(catalog->database);
}

int catalog_copy(struct catalog *catalog, const char *directory, struct error *err)
{
    char *path = string_format("%s/" CATALOG_FILE, directory);
    int status = database_copy(catalog->database, path, err);

    free(path);
    return status;
}

void catalog_copy_rows(struct catalog *from, struct catalog *to)
{
    json_t *names = database_list(from->database,
                                  "SELECT name FROM sqlite_schema WHERE type = 'table'"
                                  " AND name NOT IN ('sqlite_sequence', 'secrets')",
                                  "");

    for (size_t i = 0; i < json_array_size(names); i++)
        database_copy_table(from->database, to->database,
                            json_string_value(json_array_get(names, i)));
    json_decref(names);
}

int catalog_check(struct catalog *catalog, struct error *err)
{
    catalog_begin(catalog, TO_READ);
    json_t *findings = database_list(catalog->database, "PRAGMA integrity_check(1)", "");
    const char *first = json_string_value(json_array_get(findings, 0));
    int status = catalog_end(catalog, err);

    if (!status && strcmp(first, "ok") != 0)
        status = fail(err, E_DAMAGED, "the catalog: %s", first);
    json_decref(findings);
    return status;
}
