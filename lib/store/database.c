#include "store/database.h"

#include <stdarg.h>

#include "base/map.h"

enum { BUSY_TIMEOUT_MS = 10000 };

struct database {
    sqlite3 *connection;
    struct map statements; /* by the address of their text */
    bool is_durable, failed;
    struct error failure;
};

static bool check(struct database *database, int status)
{
    bool succeeded = status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE;

    if (!succeeded && !database->failed) {
        database->failed = true;
        error_set(&database->failure, status == SQLITE_FULL ? E_NO_SPACE : E_IO, "the catalog: %s",
                  sqlite3_errmsg(database->connection));
    }
    return succeeded;
}

void database_script(struct database *database, const char *sql)
{
    if (!database->failed)
        check(database, sqlite3_exec(database->connection, sql, NULL, NULL, NULL));
}

struct database *database_open(const char *path, bool writable, struct error *err)
{
    struct database *database = allocate(1, sizeof *database);
    int flags = writable ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY;

    if (check(database,
              sqlite3_open_v2(path, &database->connection, flags | SQLITE_OPEN_NOMUTEX, NULL)))
        sqlite3_busy_timeout(database->connection, BUSY_TIMEOUT_MS);
    if (writable)
        database_script(database, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                                  "PRAGMA secure_delete = ON");
    if (!database->failed)
        return database;
    *err = database->failure;
    database_close(database);
    return NULL;
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

void database_close(struct database *database)
{
    if (!database)
        return;
    map_clear(&database->statements, finalize);
    sqlite3_close(database->connection);
    free(database);
}

void database_begin(struct database *database, bool durable)
{
    if (durable != database->is_durable)
        database_script(database,
                        durable ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL");
    database->is_durable = database->failed ? database->is_durable : durable;
    database_run(database, "BEGIN", "");
}

void database_abandon(struct database *database)
{
    sqlite3_exec(database->connection, "ROLLBACK", NULL, NULL, NULL);
    database->failed = false;
}

static int take_failure(struct database *database, struct error *err)
{
    if (!database->failed)
        return 0;
    database_abandon(database);
    *err = database->failure;
    return -1;
}

int database_end(struct database *database, struct error *err)
{
    database_run(database, "COMMIT", "");
    return take_failure(database, err);
}

bool database_empty_log(struct database *database)
{
    sqlite3_busy_timeout(database->connection, 0);
    int status = sqlite3_wal_checkpoint_v2(database->connection, NULL, SQLITE_CHECKPOINT_TRUNCATE,
                                           NULL, NULL);

    sqlite3_busy_timeout(database->connection, BUSY_TIMEOUT_MS);
    return status == SQLITE_OK;
}

int database_copy(struct database *database, const char *path, struct error *err)
{
    database_run(database, "VACUUM INTO ?", "s", path);
    return take_failure(database, err);
}

static int bind_json(sqlite3_stmt *statement, int index, const json_t *value)
{
    if (!value)
        return sqlite3_bind_null(statement, index);
    return sqlite3_bind_text(
        statement, index, allocated(json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY)), -1, free);
}

static int bind_span(sqlite3_stmt *statement, int index, struct span span)
{
    return sqlite3_bind_blob64(statement, index, span.bytes, span.size, SQLITE_TRANSIENT);
}

sqlite3_stmt *database_query(struct database *database, const char *sql, const char *types, ...)
{
    sqlite3_stmt *statement = map_get(&database->statements, (uintptr_t)sql);
    va_list arguments;

    if (!statement) {
        if (!check(database, sqlite3_prepare_v2(database->connection, sql, -1, &statement, NULL)))
            return NULL;
        map_put(&database->statements, (uintptr_t)sql, statement);
    }
    sqlite3_reset(statement);
    va_start(arguments, types);
    for (int index = 1; *types; types++, index++) {
        if (*types == 'i')
            check(database, sqlite3_bind_int64(statement, index, va_arg(arguments, int64_t)));
        else if (*types == 's')
            check(database, sqlite3_bind_text(statement, index, va_arg(arguments, const char *), -1,
                                              SQLITE_TRANSIENT));
        else if (*types == 'j')
            check(database, bind_json(statement, index, va_arg(arguments, const json_t *)));
        else
            check(database, bind_span(statement, index, va_arg(arguments, struct span)));
    }
    va_end(arguments);
    return statement;
}

bool database_step(struct database *database, sqlite3_stmt *statement)
{
    int status = database->failed ? SQLITE_DONE : sqlite3_step(statement);

    if (check(database, status) && status == SQLITE_ROW)
        return true;
    sqlite3_reset(statement);
    return false;
}

int64_t database_finish(struct database *database, sqlite3_stmt *statement)
{
    int64_t first = 0;

    for (bool is_first = true; database_step(database, statement); is_first = false)
        first = is_first ? sqlite3_column_int64(statement, 0) : first;
    return first;
}

json_t *database_finish_json(struct database *database, sqlite3_stmt *statement)
{
    json_t *first = NULL;

    while (database_step(database, statement))
        first = first ? first : column_json(statement, 0);
    return first;
}

json_t *database_finish_list(struct database *database, sqlite3_stmt *statement)
{
    json_t *list = json_array();

    while (database_step(database, statement))
        json_array_append_new(list, sqlite3_column_type(statement, 0) == SQLITE_INTEGER
                                        ? json_integer(sqlite3_column_int64(statement, 0))
                                        : json_string(column_string(statement, 0)));
    return list;
}

const char *column_string(sqlite3_stmt *statement, int column)
{
    return (const char *)sqlite3_column_text(statement, column);
}

struct span column_span(sqlite3_stmt *statement, int column)
{
    const void *bytes = sqlite3_column_blob(statement, column);

    return span_of(bytes, sqlite3_column_bytes(statement, column));
}

json_t *column_json(sqlite3_stmt *statement, int column)
{
    const char *text = column_string(statement, column);

    return text ? json_loads(text, 0, NULL) : NULL;
}
