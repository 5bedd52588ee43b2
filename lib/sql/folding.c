/* Telling from a statement's tokens whether it may be folded. In any doubt it may not. */
#include "sql/folding.h"

#include "base/clock.h"
#include "sql/event_table.h"

#define WEIGHED "count sum total avg percentile median p50 p90 p95 p99"
#define UNWEIGHED                                                                                  \
    "min max abs address bucket ceil coalesce floor format glob hex ifnull iif instr "             \
    "json_array_length json_extract -> ->> length like ln log log10 log2 lower ltrim ns nullif "   \
    "pow printf replace rfc3339 round rtrim sqrt substr substring trim typeof unsigned upper"
#define CLAUSES "where group having order limit ;"

bool folding_allows_function(const char *name)
{
    return token_is(&(struct token){TOKEN_WORD, span_of_string(name)}, WEIGHED " " UNWEIGHED);
}

static bool is_keyword(const struct token *token, const char *choices)
{
    return !token->is_quoted && token_is(token, choices);
}

/* As in FROM sched_switch AS s WHERE. */
static bool is_one_table(const struct token *from)
{
    const struct token *next = from + 2;

    next += is_keyword(next, "as");
    next += next->kind == TOKEN_WORD && !is_keyword(next, CLAUSES);
    return from[1].kind == TOKEN_WORD && (!next->kind || is_keyword(next, CLAUSES));
}

/* Whether it reads a column that no word names, or that tells rows apart. */
static bool reads_unnamed(const struct token *token)
{
    return (token_is(token, "*") && token_is(token - 1, "select distinct all , .")) ||
           (token->kind == TOKEN_STRING && token_is(token - 1, ".")) ||
           token_is(token, "rowid oid _rowid_");
}

static bool is_plain_select(const struct tokens *tokens)
{
    size_t selects = 0, froms = 0;

    array_each (token, tokens) {
        selects += is_keyword(token, "select");
        froms += is_keyword(token, "from");
        if (is_keyword(token, "with values over") || (token->kind && reads_unnamed(token)) ||
            (is_keyword(token, "from") && !is_one_table(token)))
            return false;
    }
    return selects == 1 && froms == 1;
}

/* The parenthesis that closes a call, or NULL if the arguments have a sign or word of the choices.
 */
static const struct token *end_of_call(const struct token *name, const char *unwanted)
{
    const struct token *token = name + 2;

    for (int depth = 0; token->kind && (depth || !token_is(token, ")")); token++) {
        depth += token_is(token, "(") - token_is(token, ")");
        if (!depth && is_keyword(token, unwanted))
            return nullptr;
    }
    return token->kind ? token : nullptr;
}

static bool is_call_of(const struct token *token, const char *names)
{
    return token_is(token, names) && is_keyword(token + 1, "(");
}

static bool aggregates(const struct tokens *tokens)
{
    array_each (token, tokens)
        if (is_keyword(token, "group") || is_call_of(token, WEIGHED) ||
            (is_keyword(token, "select") && is_keyword(token + 1, "distinct")) ||
            (is_call_of(token, "min max") && end_of_call(token, ",")))
            return true;
    return false;
}

static bool read_width(const struct token *token, int64_t *width)
{
    char *text = string_format("%.*s", (int)token->text.size, (const char *)token->text.bytes);
    bool is_read = token->kind == TOKEN_NUMBER   ? parse_integer(text, width)
                   : token->kind == TOKEN_STRING ? parse_duration(text, width)
                                                 : false;

    free(text);
    return is_read && *width > 0;
}

static bool note_clock_use(const struct token *name, struct clock_use *use)
{
    const struct token *call = (token_is(name - 1, ".") ? name - 3 : name - 1) - 1;
    int64_t width;

    if (is_call_of(call, "min max") && token_is(name + 1, ")"))
        return use->has_extremes = true;
    if (!is_call_of(call, "bucket") || !token_is(name + 1, ",") || !token_is(name + 3, ")") ||
        !read_width(name + 2, &width) || (use->bucket_width && use->bucket_width != width))
        return false;
    use->bucket_width = width;
    return true;
}

static bool find_columns(struct folding *folding, const struct event_table *table,
                         const struct tokens *tokens)
{
    for (int i = 0; i < (int)table->columns.count; i++) {
        const struct sql_column *column = &table->columns.items[i];

        if (i == SQL_COLUMN_WEIGHT || !tokens_mention(tokens, column->name))
            continue;
        if (sql_column_is_payload(column))
            return false;
        if (i > SQL_COLUMN_TIME)
            *array_push(&folding->keys) = i;
        array_each (token, tokens)
            if (i <= SQL_COLUMN_TIME && token_is(token, column->name) &&
                !note_clock_use(token, &folding->clocks[i]))
                return false;
    }
    return true;
}

static bool add_weights(struct buffer *out, const char *text, const struct tokens *tokens)
{
    array_each (token, tokens) {
        if (!is_call_of(token, WEIGHED) || is_keyword(token + 2, "distinct"))
            continue;
        const struct token *end = end_of_call(token, "order");
        bool has_argument = !is_keyword(token + 2, "* )");

        if (!end)
            return false;
        const char *kept_to = (const char *)(has_argument ? end : token + 2)->text.bytes;

        put_bytes(out, text, kept_to - text);
        put_string(out, has_argument ? ", [" WEIGHT_COLUMN "]" : "1, [" WEIGHT_COLUMN "]");
        text = (const char *)end->text.bytes;
        token += end - token;
    }
    put_string(out, text);
    return true;
}

struct folding *folding_plan(const struct session *session, const char *text)
{
    const struct tokens *tokens = &session->tokens;

    if (session->tables.count != 1 || session->needs_every_row || !is_plain_select(tokens) ||
        !aggregates(tokens))
        return nullptr;
    struct folding *folding = allocate(1, sizeof *folding);

    if (find_columns(folding, session->tables.items[0], tokens) &&
        add_weights(&folding->statement, text, tokens))
        return folding;
    folding_free(folding);
    return nullptr;
}

void folding_free(struct folding *folding)
{
    if (!folding)
        return;
    free(folding->keys.items);
    buffer_free(&folding->statement);
    free(folding);
}
