#include "sql/session.h"

#include "base/clock.h"
#include "sql/event_table.h"
#include "sql/folding.h"

enum { STEPS_BETWEEN_LOOKS_AT_CLOCK = 10000, MAX_VALUE_BYTES = 64 << 20, MAX_TABLES = 64 };
enum { MAX_STATEMENT_BYTES = 100000 };

bool session_is_overdue(struct session *session)
{
    if (clock_steady_ms() - session->start_ms < session->timeout_ms)
        return false;
    session->has_cause = true;
    error_set(&session->cause, E_LIMIT,
              "the statement ran past its timeout of %g s: narrow it, or raise timeout",
              (double)session->timeout_ms / 1000);
    return true;
}

static int on_progress(void *session)
{
    return session_is_overdue(session);
}

/* What writes is refused once it is prepared. These are what acts without writing. */
static int authorize(void *context, int action, const char *first, const char *second,
                     const char *database, const char *view)
{
    struct session *session = context;
    bool is_native = action == SQLITE_FUNCTION && (strcasecmp(second, "load_extension") == 0 ||
                                                   strcasecmp(second, "fts3_tokenizer") == 0);

    session->needs_every_row |= action == SQLITE_FUNCTION && !folding_allows_function(second);
    return is_native || action == SQLITE_PRAGMA || action == SQLITE_ATTACH ? SQLITE_DENY
                                                                           : SQLITE_OK;
}

int session_open(struct session *session, struct scan *scan, int64_t timeout_ms, struct error *err)
{
    static const char *kept_modules[] = {"json_each", "json_tree", nullptr};

    *session = (struct session){.scan = scan, .start_ms = clock_steady_ms(), timeout_ms};
    if (sqlite3_open_v2(":memory:", &session->database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                        nullptr) ||
        sqlite3_exec(session->database, "PRAGMA temp_store = MEMORY", nullptr, nullptr, nullptr))
        return session_fail(session, err);
    sqlite3 *database = session->database;

    sqlite3_db_config(database, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
    sqlite3_db_config(database, SQLITE_DBCONFIG_DQS_DML, 0, nullptr); /* "typo" is not a string */
    sqlite3_limit(database, SQLITE_LIMIT_ATTACHED, 0);
    sqlite3_limit(database, SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES);
    sqlite3_drop_modules(database, kept_modules);
    sqlite3_set_authorizer(database, authorize, session);
    sqlite3_progress_handler(database, STEPS_BETWEEN_LOOKS_AT_CLOCK, on_progress, session);
    functions_add(database);
    return 0;
}

void session_close(struct session *session)
{
    if (session->running != session->statement)
        sqlite3_finalize(session->running);
    sqlite3_finalize(session->statement);
    folding_free(session->folding);
    sqlite3_close(session->database);
    array_each (table, &session->tables)
        event_table_free(*table);
    free(session->tables.items);
    free(session->tokens.items);
}

static int fail_writing(struct error *err)
{
    return fail(err, E_INVALID, "the statement must be a SELECT, which reads only events");
}

int session_fail(struct session *session, struct error *err)
{
    int code = sqlite3_errcode(session->database);

    if (session->has_cause) {
        *err = session->cause;
        return -1;
    }
    if (code == SQLITE_NOMEM)
        return fail(err, E_LIMIT, "the statement needs more memory than --worker-memory allows");
    if (code == SQLITE_AUTH)
        return fail_writing(err);
    return fail(err, code == SQLITE_TOOBIG ? E_LIMIT : E_INVALID, "%s",
                sqlite3_errmsg(session->database));
}

/* The name in SQLite's complaint, which is the only way that it tells what it lacks. */
static const char *missing(const struct session *session, const char *complaint)
{
    const char *message = sqlite3_errmsg(session->database);

    return strncmp(message, complaint, strlen(complaint)) == 0 ? message + strlen(complaint)
                                                               : nullptr;
}

static int add_table(struct session *session, const char *wanted, struct error *err)
{
    const char *name = arena_copy(&session->scan->memory, wanted, strlen(wanted));
    int added = catalog_table_add(session, name, err);

    if (added)
        return MIN(added, 0);
    array_each (known, &session->tables)
        if (strcasecmp((*known)->name, name) == 0)
            return session_fail(session, err);
    if (session->tables.count == MAX_TABLES)
        return fail(err, E_INVALID, "a statement is limited to %d tables", MAX_TABLES);
    struct event_table *table = event_table_new(session, name, err);

    if (!table)
        return fail_within(err, "no such table");
    *array_push(&session->tables) = table;
    event_table_register(table);
    return 0;
}

static int fail_lacking_column(struct session *session, const char *name, struct error *err)
{
    struct suggestion suggestion = {name};

    if (!scan_has_usable_trace(session->scan))
        return view_check_usable(session->scan->snapshot.views.items, err);
    array_each (table, &session->tables)
        array_each (column, &(*table)->columns)
            if (strcmp(column->name, WEIGHT_COLUMN) != 0)
                suggestion_consider(&suggestion, column->name);
    if (strncmp(name, "task.", 5) == 0 || strncmp(name, "symbolic.", 9) == 0 ||
        strncmp(name, "context.", 8) == 0 || strncmp(name, "labels.", 7) == 0)
        return fail(err, E_INVALID, "no such column \"%s\": write _ for the dot", name);
    return fail_suggesting(err, E_INVALID, &suggestion, "no such column");
}

/* Tables are made as SQLite misses them: a kernel has thousands of types, and a name may be a glob.
 */
static int prepare(struct session *session, const char *text, const char **rest, struct error *err)
{
    while (sqlite3_prepare_v2(session->database, text, -1, &session->statement, rest)) {
        const char *table = missing(session, "no such table: ");
        const char *column = missing(session, "no such column: ");

        if (column)
            return fail_lacking_column(session, column, err);
        if (!table)
            return session_fail(session, err);
        if (add_table(session, table, err))
            return -1;
    }
    return 0;
}

static bool is_blank(const char *text)
{
    struct tokens tokens = tokens_of(text);
    bool found = false;

    array_each (token, &tokens)
        found |= token->kind && !token_is(token, ";");
    free(tokens.items);
    return !found;
}

static int fold(struct session *session, const char *text, struct error *err)
{
    session->running = session->statement;
    if (!(session->folding = folding_plan(session, text)))
        return 0;
    functions_add_weighted(session->database);
    return sqlite3_prepare_v2(session->database, buffer_string(&session->folding->statement), -1,
                              &session->running, nullptr)
               ? session_fail(session, err)
               : 0;
}

int session_prepare(struct session *session, const char *text, struct error *err)
{
    const char *rest;

    if (strlen(text) > MAX_STATEMENT_BYTES)
        return fail(err, E_LIMIT, "a statement is limited to %d bytes", MAX_STATEMENT_BYTES);
    session->tokens = tokens_of(text);
    if (prepare(session, text, &rest, err))
        return -1;
    if (!session->statement || !is_blank(rest))
        return fail(err, E_INVALID, "sql must be one statement");
    if (!sqlite3_stmt_readonly(session->statement) || !sqlite3_column_count(session->statement))
        return fail_writing(err);
    if (sqlite3_bind_parameter_count(session->statement))
        return fail(err, E_INVALID, "the statement has a parameter, and nothing to give it");
    if (scan_choose_traces(session->scan, err))
        return -1;
    array_each (table, &session->tables)
        if (scan_find_groups(session->scan, (*table)->type, &(*table)->groups, err))
            return -1;
    return pitfalls_check(session, err) ? -1 : fold(session, text, err);
}
