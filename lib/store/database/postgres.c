/*
 * The catalog of a cluster. Statements are sent down libpq's pipeline, and waited for only when
 * their rows are wanted, so that a transaction of many writes takes few round trips.
 */
#include "store/database/driver.h"

#include <ctype.h>
#include <errno.h>
#include <libpq-fe.h>
#include <poll.h>

#include "base/clock.h"

enum { SILENCE_MS = 20000, RECONNECT_PAUSE_MS = 500, MAX_IN_FLIGHT = 256 };

enum { OID_BOOL = 16, OID_BYTEA = 17, OID_INT8 = 20, OID_TEXT = 25 };

/*
 * The database finds out within seconds that a server's machine is gone, or that it has frozen
 * while others wait for it. Statements are planned once, perhaps while their tables are still
 * empty.
 */
#define SESSION_SETTINGS                                                                           \
    "SELECT set_config(name, value, false) FROM (VALUES ('tcp_keepalives_idle', '4'),"             \
    " ('tcp_keepalives_interval', '2'), ('tcp_keepalives_count', '3'),"                            \
    " ('tcp_user_timeout', '10s'), ('client_min_messages', 'error'), ('bytea_output', 'hex'),"     \
    " ('enable_seqscan', 'off'), ('jit', 'off'), ('synchronous_commit',"                           \
    "  replace(current_setting('synchronous_commit'), 'off', 'on'))) AS wanted (name, value)"

struct postgres {
    struct database database;
    char *url;
    PGconn *connection; /* or NULL */
    unsigned in_flight;
    int64_t refused_ms;
    struct error refusal;
};

struct postgres_statement {
    struct statement statement;
    char name[24];
    bool gives_rows;
    PGresult *rows;
    int row;
    unsigned char *unescaped;
};

static void finalize(void *context)
{
    struct postgres_statement *statement = context;

    PQclear(statement->rows);
    PQfreemem(statement->unescaped);
    free(statement);
}

static void disconnect(struct postgres *postgres)
{
    PQfinish(postgres->connection);
    postgres->connection = nullptr;
    postgres->in_flight = 0;
}

static void break_connection(struct postgres *postgres, const char *why)
{
    database_fail(&postgres->database, E_IO, why ?: PQerrorMessage(postgres->connection));
    disconnect(postgres);
}

/* Sends and receives until a result is at hand. */
static bool await(struct postgres *postgres)
{
    PGconn *connection = postgres->connection;

    for (int unsent; (unsent = PQflush(connection)) > 0 || PQisBusy(connection);) {
        struct pollfd socket = {PQsocket(connection), unsent ? POLLIN | POLLOUT : POLLIN};
        int ready = unsent < 0 ? -1 : TEMP_FAILURE_RETRY(poll(&socket, 1, SILENCE_MS));

        if (ready <= 0 || !PQconsumeInput(connection)) {
            break_connection(postgres, ready ? nullptr : "the database does not answer");
            return false;
        }
    }
    if (PQstatus(connection) != CONNECTION_OK)
        break_connection(postgres, nullptr);
    return postgres->connection;
}

static void note_error(struct postgres *postgres, const PGresult *result)
{
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE) ?: "";

    database_fail(&postgres->database, strcmp(state, "53100") == 0 ? E_NO_SPACE : E_IO,
                  PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY)
                      ?: PQresultErrorMessage(result));
}

/* Waits for all that has been sent. Returns the last statement's result, or NULL. */
static PGresult *settle(struct postgres *postgres)
{
    PGresult *last = nullptr;

    if (postgres->connection && !PQpipelineSync(postgres->connection))
        break_connection(postgres, nullptr);
    postgres->in_flight = 0;
    while (postgres->connection && await(postgres)) {
        PGresult *result = PQgetResult(postgres->connection);

        if (!result) /* it only parts one statement's results from the next */
            continue;
        if (PQresultStatus(result) == PGRES_PIPELINE_SYNC) {
            PQclear(result);
            break;
        }
        if (PQresultStatus(result) == PGRES_FATAL_ERROR)
            note_error(postgres, result);
        PQclear(last);
        last = result;
    }
    return last;
}

/* Takes what a PQsend function returned. */
static void note_sent(struct postgres *postgres, int is_sent)
{
    if (!is_sent)
        break_connection(postgres, nullptr);
    else if (++postgres->in_flight == MAX_IN_FLIGHT)
        PQclear(settle(postgres));
}

static void send_text(struct postgres *postgres, const char *sql)
{
    if (postgres->connection)
        note_sent(postgres, PQsendQueryParams(postgres->connection, sql, 0, nullptr, nullptr,
                                              nullptr, nullptr, 0));
}

/* What the URL says prevails over the keys before it. */
static void connect_anew(struct postgres *postgres)
{
    static const char *const keys[] = {"connect_timeout",      "fallback_application_name",
                                       "target_session_attrs", "dbname",
                                       "client_encoding",      nullptr};
    const char *values[] = {"4", "tracewelld", "read-write", postgres->url, "UTF8", nullptr};
    PGconn *connection = postgres->connection = allocated(PQconnectdbParams(keys, values, true));

    map_clear(&postgres->database.statements, finalize);
    if (PQstatus(connection) != CONNECTION_OK || PQsetnonblocking(connection, true) ||
        !PQenterPipelineMode(connection))
        break_connection(postgres, nullptr);
    else if (PQserverVersion(connection) < 140000)
        break_connection(postgres, "it needs PostgreSQL 14 or later");
    else if (!strstr("UTF8 SQL_ASCII", PQparameterStatus(connection, "server_encoding") ?: "?"))
        break_connection(postgres, "the database's encoding must be UTF8");
    send_text(postgres, SESSION_SETTINGS);
    PQclear(settle(postgres));
    if (!postgres->database.failed)
        return;
    disconnect(postgres);
    postgres->refused_ms = clock_steady_ms();
    postgres->refusal = postgres->database.failure;
}

/* An idle connection has nothing to say, so one that is readable has been closed. */
static void make_sure_of_connection(struct postgres *postgres)
{
    if (postgres->connection &&
        poll(&(struct pollfd){PQsocket(postgres->connection), POLLIN}, 1, 0))
        disconnect(postgres);
    if (postgres->connection)
        return;
    if (clock_steady_ms() - postgres->refused_ms >= RECONNECT_PAUSE_MS) {
        connect_anew(postgres);
    } else {
        postgres->database.failed = true;
        postgres->database.failure = postgres->refusal;
    }
}

/* A writer reads what is committed once it has its turn, and not a snapshot from before that. */
static void begin(struct database *database)
{
    struct postgres *postgres = (struct postgres *)database;

    make_sure_of_connection(postgres);
    if (database->transaction == TO_READ) {
        send_text(postgres, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
        return;
    }
    send_text(postgres, "BEGIN ISOLATION LEVEL READ COMMITTED");
    send_text(postgres, "SET LOCAL idle_in_transaction_session_timeout = '10s'");
    send_text(postgres, database->transaction == TO_WRITE_OWN
                            ? "SELECT pg_advisory_xact_lock_shared(" WRITERS_LOCK ")"
                            : "SELECT pg_advisory_xact_lock(" WRITERS_LOCK ")");
}

/*
 * COMMIT is sent only once the turn has been had. So if its answer is lost, the next writer still
 * sees whether it took place.
 */
static void commit(struct database *database)
{
    struct postgres *postgres = (struct postgres *)database;

    if (postgres->in_flight)
        PQclear(settle(postgres));
    if (database->failed)
        return;
    send_text(postgres, "COMMIT");
    PQclear(settle(postgres));
}

static void rollback(struct database *database)
{
    struct postgres *postgres = (struct postgres *)database;

    PQclear(settle(postgres));
    send_text(postgres, "ROLLBACK");
    PQclear(settle(postgres));
}

static void close_connection(struct database *database)
{
    struct postgres *postgres = (struct postgres *)database;

    disconnect(postgres);
    free(postgres->url);
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* Respells a statement of SQLite's. A bare ? is the argument after the highest so far. */
static void put_translation(struct buffer *out, const char *sql)
{
    static const struct {
        const char *sqlite, *postgres;
    } words[] = {
        {"AUTOINCREMENT", "GENERATED BY DEFAULT AS IDENTITY"},
        {"BLOB", "BYTEA"},
        {"INTEGER", "BIGINT"},
        {"WITHOUT ROWID", ""},
        {OFTEN_UPDATED, "WITH (fillfactor = 10)"},
    };

    for (long highest = 0; *sql;) {
        size_t word = 0;

        while (word < COUNT_OF(words) && !starts_with(sql, words[word].sqlite))
            word++;
        if (word < COUNT_OF(words)) {
            put_string(out, words[word].postgres);
            sql += strlen(words[word].sqlite);
        } else if (*sql++ == '?') {
            long number = isdigit(*sql) ? strtol(sql, (char **)&sql, 10) : highest + 1;

            highest = MAX(highest, number);
            put_format(out, "$%ld", number);
        } else {
            put_byte(out, sql[-1]);
        }
    }
}

static struct statement *prepare(struct database *database, const char *sql, const char *types)
{
    struct postgres *postgres = (struct postgres *)database;
    struct postgres_statement *statement = allocate(1, sizeof *statement);
    struct buffer text = {};
    Oid oids[MAX_ARGUMENTS];
    int count = 0;

    for (; types[count]; count++)
        oids[count] = types[count] == 'i' ? OID_INT8 : types[count] == 'b' ? OID_BYTEA : OID_TEXT;
    statement->statement.database = database;
    statement->gives_rows = starts_with(sql, "SELECT") || strstr(sql, "RETURNING");
    snprintf(statement->name, sizeof statement->name, "s%zu", database->statements.count);
    put_translation(&text, sql);
    note_sent(postgres, PQsendPrepare(postgres->connection, statement->name, buffer_string(&text),
                                      count, oids));
    PQclear(settle(postgres));
    buffer_free(&text);
    if (!database->failed)
        return &statement->statement;
    free(statement);
    return nullptr;
}

static void bind(struct statement *base, const struct value *arguments, int count)
{
    struct postgres_statement *statement = (struct postgres_statement *)base;
    struct postgres *postgres = (struct postgres *)base->database;
    const char *values[MAX_ARGUMENTS];
    int sizes[MAX_ARGUMENTS], is_binary[MAX_ARGUMENTS];
    uint64_t integers[MAX_ARGUMENTS];

    for (int i = 0; i < count; i++) {
        integers[i] = htobe64(arguments[i].integer);
        struct span bytes = arguments[i].kind == VALUE_INTEGER
                                ? span_of(&integers[i], sizeof *integers)
                                : arguments[i].bytes;

        values[i] = arguments[i].kind == VALUE_NULL ? nullptr : (const char *)bytes.bytes ?: "";
        sizes[i] = (int)bytes.size;
        is_binary[i] = true;
    }
    int is_sent = PQsendQueryPrepared(postgres->connection, statement->name, count, values, sizes,
                                      is_binary, 0);

    PQclear(statement->rows);
    statement->rows = is_sent && statement->gives_rows ? settle(postgres) : nullptr;
    statement->row = -1;
    if (!is_sent || !statement->gives_rows)
        note_sent(postgres, is_sent);
}

static bool step(struct statement *base)
{
    struct postgres_statement *statement = (struct postgres_statement *)base;

    if (++statement->row < PQntuples(statement->rows))
        return true;
    PQclear(statement->rows);
    statement->rows = nullptr;
    return false;
}

static struct value get_column(struct statement *base, int column)
{
    struct postgres_statement *statement = (struct postgres_statement *)base;
    const char *text = PQgetvalue(statement->rows, statement->row, column);
    size_t size = PQgetlength(statement->rows, statement->row, column);

    if (PQgetisnull(statement->rows, statement->row, column))
        return (struct value){VALUE_NULL};
    switch (PQftype(statement->rows, column)) {
    case OID_TEXT:
        return (struct value){VALUE_TEXT, .bytes = span_of(text, size)};
    case OID_BYTEA:
        PQfreemem(statement->unescaped);
        statement->unescaped = allocated(PQunescapeBytea((const unsigned char *)text, &size));
        return (struct value){VALUE_BYTES, .bytes = span_of(statement->unescaped, size)};
    case OID_BOOL:
        return (struct value){VALUE_INTEGER, *text == 't'};
    default:
        return (struct value){VALUE_INTEGER, strtoll(text, nullptr, 10)};
    }
}

static int64_t get_version(struct database *database)
{
    return database_run(database, "SELECT to_regclass('tracewell_format') IS NOT NULL", "")
               ? database_run(database, "SELECT version FROM tracewell_format", "")
               : 0;
}

struct database *database_open_postgres(const char *url, struct error *err)
{
    static const struct driver driver = {begin,
                                         commit,
                                         rollback,
                                         close_connection,
                                         prepare,
                                         bind,
                                         step,
                                         get_column,
                                         finalize,
                                         get_version,
                                         "CREATE TABLE tracewell_format AS SELECT %d AS version"};
    struct postgres *postgres = allocate(1, sizeof *postgres);
    PQconninfoOption *parsed =
        PQconninfoParse(url, nullptr); /* its complaint may quote a password */

    postgres->database.driver = &driver;
    postgres->url = string_copy(url);
    postgres->refused_ms = -RECONNECT_PAUSE_MS;
    if (parsed)
        connect_anew(postgres);
    else
        database_fail(&postgres->database, E_INVALID,
                      "its URL is not of the form postgresql://USER@HOST:PORT/DATABASE");
    PQconninfoFree(parsed);
    return database_opened(&postgres->database, err);
}
