/*
 * SQLite compares a number with text, and reads 2^63 or more as a real, without a word; and it
 * takes an unsigned column's bit pattern as signed. Statements that show such a use are refused,
 * with what to write instead.
 */
#include <inttypes.h>

#include "sql/event_table.h"

#define EQUALITIES "= == != <> is"
#define INEQUALITIES "< <= > >= between"
#define OPERATORS "+ - * / % & | << >> ~"
#define RANKS_AND_SUMS "min max sum total avg percentile median p50 p90 p95 p99 bucket"

#define TEXT_OF(token) (int)MIN((token)->text.size, 80), (const char *)(token)->text.bytes

/* What precedes a column's name and any table's. */
static const struct token *before_name(const struct token *name)
{
    return token_is(name - 1, ".") ? name - 3 : name - 1;
}

static const struct token *string_compared_with(const struct token *name)
{
    const struct token *before = before_name(name);

    if (token_is(name + 1, EQUALITIES " " INEQUALITIES) && name[2].kind == TOKEN_STRING)
        return name + 2;
    if (token_is(name + 1, "in") && name[3].kind == TOKEN_STRING)
        return name + 3;
    if (token_is(before, EQUALITIES " " INEQUALITIES) && before[-1].kind == TOKEN_STRING)
        return before - 1;
    return nullptr;
}

static bool is_sort_key(const struct token *name)
{
    const struct token *token = before_name(name);

    if (!token_is(token, "by ,") || token_is(name + 1, OPERATORS " ("))
        return false;
    for (int depth = 0; token->kind && depth >= 0; token--) {
        depth += token_is(token, ")") - token_is(token, "(");
        if (!depth && token_is(token, "order group partition select from"))
            return token_is(token, "order");
    }
    return false;
}

/* Whether the column's sign matters to what is done with it as it stands. */
static bool depends_on_sign(const struct token *name)
{
    const struct token *before = before_name(name), *after = name + 1;

    if (token_is(before, "/ %") || token_is(after, "/ % >>"))
        return true;
    if (token_is(before, OPERATORS) || token_is(after, OPERATORS " ("))
        return false;
    before -= token_is(before, "distinct");
    return token_is(before, INEQUALITIES) || token_is(after, INEQUALITIES) ||
           (token_is(before, "(") && token_is(before - 1, RANKS_AND_SUMS) &&
            token_is(after, ") ,"));
}

/* What is known of a column whose uses are being checked. */
struct use {
    const struct session *session;
    const struct sql_column *column;
    bool is_in_union;
    bool has_top_bit, lacks_top_bit; /* in some value; without both, its order is right */
};

static void find_top_bits(struct use *use, const struct candidates *groups)
{
    array_each (candidate, groups) {
        int index = schema_find(candidate->source->schema, use->column->reference.path);
        const struct chunk *chunk = &candidate->group->chunks[MAX(index, 0)];

        if (index >= 0 && chunk->has_range) {
            use->has_top_bit |= (int64_t)chunk->greatest < 0;
            use->lacks_top_bit |= (int64_t)chunk->least >= 0;
        }
    }
}

static int fail_for_sign(const char *name, struct error *err)
{
    return fail(err, E_INVALID,
                "%s has values of 2^63 or more, which SQLite takes as negative here: write "
                "unsigned(%s), or (%s + 0) for the signed value",
                name, name, name);
}

static bool is_selected_as_it_is(const struct token *name)
{
    return token_is(before_name(name), "select distinct all ,") && token_is(name + 1, ", as from");
}

static int check_use(const struct use *use, const struct token *name, struct error *err)
{
    const struct token *string = string_compared_with(name);

    if (string && use->column->kind == VALUE_TIME)
        return fail(err, E_INVALID, "time is in nanoseconds: compare it with ns('%.*s')",
                    TEXT_OF(string));
    if (string && use->column->kind == VALUE_ADDRESS)
        return fail(err, E_INVALID, "%s is a number: write %.*s without quotes", use->column->name,
                    TEXT_OF(string));
    if (use->has_top_bit && (depends_on_sign(name) || (use->lacks_top_bit && is_sort_key(name)) ||
                             (use->is_in_union && is_selected_as_it_is(name))))
        return fail_for_sign(use->column->name, err);
    return 0;
}

static int check_alias(const struct use *use, const struct token *alias, struct error *err)
{
    char *name = string_format("%.*s", TEXT_OF(alias));
    int status = 0;

    array_each (token, &use->session->tokens)
        if (!status && token != alias && token_is(token, name))
            status = check_use(use, token, err);
    free(name);
    return status;
}

/* As in ORDER BY 2. */
static bool is_sorted_by_place(const struct use *use, const struct token *token)
{
    sqlite3_stmt *statement = use->session->statement;
    struct reader digits = reader_over(token->text, ORDER_UNKNOWN);
    int place = (int)(read_digits(&digits, 10) & INT16_MAX) - 1;
    const char *origin = sqlite3_column_origin_name(statement, place);

    return origin && strcmp(origin, use->column->name) == 0 && is_sort_key(token);
}

static int check_column(const struct event_table *table, const struct sql_column *column,
                        struct error *err)
{
    const struct tokens *tokens = &table->session->tokens;
    bool is_unsigned = column->kind == VALUE_UINT || column->kind == VALUE_ADDRESS;

    if (!is_unsigned && column->kind != VALUE_TIME)
        return 0;
    struct use use = {table->session, column, tokens_mention(tokens, "union")};

    if (is_unsigned)
        find_top_bits(&use, &table->groups);
    array_each (token, tokens) {
        if (token->kind == TOKEN_NUMBER && use.has_top_bit && use.lacks_top_bit &&
            is_sorted_by_place(&use, token))
            return fail_for_sign(column->name, err);
        if (!token_is(token, column->name))
            continue;
        if (check_use(&use, token, err) ||
            (is_selected_as_it_is(token) && token_is(token + 1, "as") &&
             check_alias(&use, token + 2, err)))
            return -1;
    }
    return 0;
}

static int check_number(const struct token *token, struct error *err)
{
    char *text = string_format("%.*s", TEXT_OF(token));
    struct value number = value_parse(text);
    bool is_rounded = number.kind == VALUE_UINT && number.bits > INT64_MAX && *text != '0' &&
                      !token_is(token - 1, "-");

    if (is_rounded)
        error_set(err, E_INVALID,
                  "SQLite would round %s: write 0x%" PRIx64 " for its bits, or unsigned('%s')",
                  text, number.bits, text);
    free(text);
    return is_rounded ? -1 : 0;
}

int pitfalls_check(const struct session *session, struct error *err)
{
    array_each (token, &session->tokens)
        if (token->kind == TOKEN_NUMBER && check_number(token, err))
            return -1;
    array_each (table, &session->tables)
        array_each (column, &(*table)->columns)
            if (check_column(*table, column, err))
                return -1;
    return 0;
}
