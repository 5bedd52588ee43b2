/* The catalog of a single server: a file, which one process writes. */
#include "store/database/driver.h"

#include <assert.h>
#include <sqlite3.h>

enum { BUSY_TIMEOUT_MS = 10000 };

struct sqlite {
    struct database database;
    sqlite3 *connection;
    bool is_durable;
};

struct sqlite_statement {
    struct statement statement;
    sqlite3_stmt *prepared;
};

static sqlite3 *connection_of(struct database *database)
{
    return ((struct sqlite *)database)->connection;
}

static sqlite3_stmt *prepared_of(struct statement *statement)
{
    return ((struct sqlite_statement *)statement)->prepared;
}

static bool check(struct database *database, int status)
{
    if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE)
        return true;
    database_fail(database, status == SQLITE_FULL ? E_NO_SPACE : E_IO,
                  sqlite3_errmsg(connection_of(database)));
    return false;
}

static bool execute(struct database *database, const char *sql)
{
    return !database->failed &&
           check(database, sqlite3_exec(connection_of(database), sql, nullptr, nullptr, nullptr));
}

static void begin(struct database *database)
{
    struct sqlite *sqlite = (struct sqlite *)database;
    bool durable = database->transaction >= TO_WRITE_DURABLY;

    if (database->transaction != TO_READ && durable != sqlite->is_durable &&
        execute(database, durable ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL"))
        sqlite->is_durable = durable;
    database_run(database, "BEGIN", "");
}

static void commit(struct database *database)
{
    database_run(database, "COMMIT", "");
}

/* A statement that was left in mid-run would keep its snapshot. */
static void rollback(struct database *database)
{
    for (sqlite3_stmt *each = nullptr; (each = sqlite3_next_stmt(connection_of(database), each));)
        sqlite3_reset(each);
    sqlite3_exec(connection_of(database), "ROLLBACK", nullptr, nullptr, nullptr);
}

static void close_connection(struct database *database)
{
    sqlite3_close(connection_of(database));
}

static struct statement *prepare(struct database *database, const char *sql, const char *types)
{
    sqlite3_stmt *prepared;
    const char *rest;

    if (!check(database, sqlite3_prepare_v2(connection_of(database), sql, -1, &prepared, &rest)))
        return nullptr;
    assert(!*rest);
    struct sqlite_statement *statement = allocate(1, sizeof *statement);

    *statement = (struct sqlite_statement){{database}, prepared};
    return &statement->statement;
}

static int bind_value(sqlite3_stmt *prepared, int index, struct value value)
{
    const char *bytes = (const char *)value.bytes.bytes;

    switch (value.kind) {
    case VALUE_INTEGER:
        return sqlite3_bind_int64(prepared, index, value.integer);
    case VALUE_TEXT:
        return sqlite3_bind_text64(prepared, index, bytes, value.bytes.size, SQLITE_TRANSIENT,
                                   SQLITE_UTF8);
    case VALUE_BYTES:
        return sqlite3_bind_blob64(prepared, index, bytes ?: "", value.bytes.size,
                                   SQLITE_TRANSIENT);
    default:
        return sqlite3_bind_null(prepared, index);
    }
}

static void bind(struct statement *statement, const struct value *arguments, int count)
{
    sqlite3_stmt *prepared = prepared_of(statement);

    assert(statement->database->transaction != TO_READ || sqlite3_stmt_readonly(prepared));
    sqlite3_reset(prepared);
    for (int i = 0; i < count; i++)
        check(statement->database, bind_value(prepared, i + 1, arguments[i]));
}

static bool step(struct statement *statement)
{
    int status = sqlite3_step(prepared_of(statement));

    if (check(statement->database, status) && status == SQLITE_ROW)
        return true;
    sqlite3_reset(prepared_of(statement));
    return false;
}

static struct value get_column(struct statement *statement, int column)
{
    sqlite3_stmt *row = prepared_of(statement);
    int type = sqlite3_column_type(row, column);

    if (type == SQLITE_NULL)
        return (struct value){VALUE_NULL};
    if (type == SQLITE_INTEGER)
        return (struct value){VALUE_INTEGER, sqlite3_column_int64(row, column)};
    const void *bytes =
        type == SQLITE_BLOB ? sqlite3_column_blob(row, column) : sqlite3_column_text(row, column);

    return (struct value){type == SQLITE_BLOB ? VALUE_BYTES : VALUE_TEXT,
                          .bytes = span_of(bytes, sqlite3_column_bytes(row, column))};
}

const char *sqlite_column_name(struct statement *statement, int column)
{
    return sqlite3_column_name(prepared_of(statement), column);
}

static void finalize(void *statement)
{
    sqlite3_finalize(prepared_of(statement));
    free(statement);
}

static int64_t get_version(struct database *database)
{
    return database_run(database, "PRAGMA user_version", "");
}

struct database *database_open_sqlite(const char *path, bool writable, struct error *err)
{
    static const struct driver driver = {
        begin,      commit,   rollback,    close_connection,          prepare, bind, step,
        get_column, finalize, get_version, "PRAGMA user_version = %d"};
    struct sqlite *sqlite = allocate(1, sizeof *sqlite);
    struct database *database = &sqlite->database;
    int flags = writable ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY;

    database->driver = &driver;
    if (check(database,
              sqlite3_open_v2(path, &sqlite->connection, flags | SQLITE_OPEN_NOMUTEX, nullptr)))
        sqlite3_busy_timeout(sqlite->connection, BUSY_TIMEOUT_MS);
    if (writable)
        execute(database, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                          "PRAGMA secure_delete = ON");
    return database_opened(database, err);
}

bool database_empty_log(struct database *database)
{
    sqlite3 *connection = connection_of(database);

    sqlite3_busy_timeout(connection, 0);
    int status = sqlite3_wal_checkpoint_v2(connection, nullptr, SQLITE_CHECKPOINT_TRUNCATE, nullptr,
                                           nullptr);

    sqlite3_busy_timeout(connection, BUSY_TIMEOUT_MS);
    return status == SQLITE_OK;
}

int database_copy(struct database *database, const char *path, struct error *err)
{
    char *sql = allocated(sqlite3_mprintf("VACUUM INTO %Q", path));

    if (!execute(database, sql))
        *err = database->failure;
    int status = database->failed ? -1 : 0;

    sqlite3_free(sql);
    database->failed = false;
    return status;
}
