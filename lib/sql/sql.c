#include "sql/sql.h"

#include "base/clock.h"
#include "query/request.h"
#include "sql/convert.h"
#include "sql/session.h"

enum { USUAL_TIMEOUT_MS = 60000, LONGEST_TIMEOUT_MS = 240000, MAX_ANSWER_MIB = 256 };

static int parse_timeout(json_t *document, int64_t *timeout_ms, struct error *err)
{
    int64_t ns = USUAL_TIMEOUT_MS * NS_PER_MS;
    const char *text;

    if (request_text(document, "timeout", &text, err) || (text && !parse_duration(text, &ns)) ||
        ns < NS_PER_MS || ns > LONGEST_TIMEOUT_MS * NS_PER_MS)
        return fail(err, E_INVALID, "timeout must be a duration from \"1ms\" to \"4m\"");
    *timeout_ms = ns / NS_PER_MS;
    return 0;
}

int sql_request_parse(struct sql_request *request, json_t *document, struct error *err)
{
    static const char byte_order_mark[] = "\ufeff";

    *request = (struct sql_request){};
    if (json_check_keys(document, "sql traces from to limit timeout", "key", err) ||
        request_text(document, "sql", &request->text, err) ||
        request_scope(document, &request->memory, &request->scope, err) ||
        request_limit(document, &request->limit, err) ||
        parse_timeout(document, &request->timeout_ms, err))
        return -1;
    if (!request->text)
        return fail(err, E_INVALID, "the statement is missing: give it as \"sql\"");
    if (strncmp(request->text, byte_order_mark, strlen(byte_order_mark)) == 0)
        request->text += strlen(byte_order_mark);
    return 0;
}

void sql_request_clear(struct sql_request *request)
{
    arena_clear(&request->memory);
}

/* Returns the kinds of the columns, for the caller to free. */
static enum value_kind *put_columns(const struct session *session, struct buffer *out)
{
    int count = sqlite3_column_count(session->statement);
    const char **names = allocate(count, sizeof *names);
    enum value_kind *kinds = allocate(count, sizeof *kinds);

    /* SQLite gives the type of one arm of a union, which need not be the others'. */
    bool has_types = !tokens_mention(&session->tokens, "union");

    for (int i = 0; i < count; i++) {
        names[i] = allocated((void *)sqlite3_column_name(session->statement, i));
        kinds[i] =
            declared_kind(has_types ? sqlite3_column_decltype(session->statement, i) : nullptr);
    }
    put_answer_start(out, names, count);
    free(names);
    return kinds;
}

static void put_row(sqlite3_stmt *statement, const enum value_kind *kinds, bool quote_integers,
                    struct buffer *out)
{
    for (int i = 0; i < sqlite3_column_count(statement); i++) {
        put_byte(out, i ? ',' : '[');
        put_sql_value(out, sqlite3_column_value(statement, i), kinds[i], quote_integers);
    }
    put_byte(out, ']');
}

/* The answer is held back until it is whole, so that a late failure is still a plain refusal. */
static int put_answer(struct session *session, int64_t limit, bool quote_integers,
                      struct buffer *out, struct error *err)
{
    enum value_kind *kinds = put_columns(session, out);
    json_int_t rows = 0;
    int status;

    while ((status = sqlite3_step(session->running)) == SQLITE_ROW && rows < limit &&
           out->size <= MAX_ANSWER_MIB * MIB) {
        put_repeated(out, ',', rows++ > 0);
        put_row(session->running, kinds, quote_integers, out);
    }
    free(kinds);
    if (status != SQLITE_ROW && status != SQLITE_DONE)
        return session_fail(session, err);
    if (out->size > MAX_ANSWER_MIB * MIB)
        return fail(err, E_LIMIT, "the answer is over %d MiB: add a LIMIT, or list the events",
                    MAX_ANSWER_MIB);
    json_t *stats =
        json_pack("{sI sI sI sI sb}", "traces", (json_int_t)session->scan->used_traces,
                  "events_scanned", (json_int_t)session->scanned, "events_matched",
                  (json_int_t)session->matched, "rows", rows, "limited", status == SQLITE_ROW);

    put_answer_end(out, session->scan, stats, quote_integers);
    return 0;
}

int sql_answer(const struct sql_request *request, struct scan *scan, bool quote_integers,
               struct buffer *out, struct error *err)
{
    struct session session;
    bool failed = session_open(&session, scan, request->timeout_ms, err) ||
                  session_prepare(&session, request->text, err) ||
                  put_answer(&session, request->limit, quote_integers, out, err);

    session_close(&session);
    return failed ? -1 : 0;
}
