#include "sql/access.h"

#include <math.h>

#include "base/clock.h"
#include "sql/lookup.h"

enum { MAX_LIST_ITEMS = 64 };

static const struct comparison {
    unsigned char op;
    enum test test;
    bool is_negated;
    double share; /* of rows that pass, as a guess */
} comparisons[] = {
    {SQLITE_INDEX_CONSTRAINT_EQ, TEST_EQUAL, false, 0.01},
    {SQLITE_INDEX_CONSTRAINT_NE, TEST_EQUAL, true, 0.9},
    {SQLITE_INDEX_CONSTRAINT_LT, TEST_LESS, false, 0.25},
    {SQLITE_INDEX_CONSTRAINT_LE, TEST_GREATER, true, 0.25},
    {SQLITE_INDEX_CONSTRAINT_GT, TEST_GREATER, false, 0.25},
    {SQLITE_INDEX_CONSTRAINT_GE, TEST_LESS, true, 0.25},
    {SQLITE_INDEX_CONSTRAINT_GLOB, TEST_GLOB, false, 0.25},
};

static const struct comparison *find_comparison(unsigned char op)
{
    for (size_t i = 0; i < COUNT_OF(comparisons); i++)
        if (comparisons[i].op == op)
            return &comparisons[i];
    return nullptr;
}

/* Whether the scan and SQLite agree on which of its values are equal. */
static bool is_plain(const struct event_table *table, int column)
{
    enum value_kind kind = column < 0 ? VALUE_NULL : table->columns.items[column].kind;

    return kind_is_integer(kind) || kind == VALUE_TEXT;
}

static bool is_key(const struct condition *condition)
{
    return condition->varies && !condition->is_list && condition->column != SQL_COLUMN_TS &&
           condition->op == SQLITE_INDEX_CONSTRAINT_EQ;
}

/* Returns the share of rows that the scan will pass on. */
static double add_condition(struct access *access, sqlite3_index_info *info, int index)
{
    const struct sqlite3_index_constraint *constraint = &info->aConstraint[index];
    const struct comparison *comparison = find_comparison(constraint->op);
    sqlite3_value *constant;

    if (!constraint->usable || !comparison || !is_plain(access->table, constraint->iColumn) ||
        strcasecmp(sqlite3_vtab_collation(info, index), "BINARY") != 0 ||
        access->condition_count == MAX_CONDITIONS || access->key_count == MAX_GROUP_KEYS)
        return 1;
    struct condition *condition = &access->conditions[access->condition_count++];

    *condition =
        (struct condition){constraint->iColumn, constraint->op, sqlite3_vtab_in(info, index, 1),
                           sqlite3_vtab_rhs_value(info, index, &constant) != SQLITE_OK};
    info->aConstraintUsage[index].argvIndex = (int)access->condition_count;
    if (is_key(condition))
        access->keys[access->key_count++] = condition->column;
    return comparison->share;
}

/*
 * Rows can come by ts. They can also come by some columns first, for GROUP BY or a window's
 * PARTITION BY, where counting dictionary codes is far quicker than SQLite's sorting.
 */
static bool take_order(struct access *access, sqlite3_index_info *info)
{
    const struct sqlite3_index_orderby *terms = info->aOrderBy;
    int count = info->nOrderBy;
    bool ends_with_ts = count && terms[count - 1].iColumn == SQL_COLUMN_TS;
    int key_count = count - ends_with_ts;

    if (!ends_with_ts && (!count || sqlite3_vtab_distinct(info) != 1))
        return false;
    if (key_count && (access->key_count || key_count > MAX_GROUP_KEYS))
        return false;
    for (int i = 0; i < key_count; i++)
        if (terms[i].desc || terms[i].iColumn <= SQL_COLUMN_TIME ||
            !is_plain(access->table, terms[i].iColumn))
            return false;
    for (int i = 0; i < key_count; i++)
        access->keys[access->key_count++] = terms[i].iColumn;
    access->goes_by_keys = key_count;
    if (ends_with_ts)
        access->order = terms[key_count].desc ? ROWS_BY_TS_DESCENDING : ROWS_BY_TS;
    return true;
}

int access_choose(sqlite3_vtab *base, sqlite3_index_info *info)
{
    struct event_table *table = (struct event_table *)base;
    struct access *access = *array_push(&table->accesses) = allocate(1, sizeof *access);
    double rows = table->row_estimate;

    access->table = table;
    for (int i = 0; i < info->nConstraint; i++)
        rows *= add_condition(access, info, i);
    if (table->session->folding) /* or it might read the sides of an OR apart, and need row ids */
        rows = table->row_estimate;
    info->orderByConsumed = take_order(access, info);
    info->idxNum = (int)table->accesses.count - 1;
    info->estimatedRows = (int64_t)rows + 1;
    info->estimatedCost = rows + log2(table->row_estimate) + 1;
    if ((info->colUsed >> SQL_COLUMN_TIME & 1) && tokens_mention(&table->session->tokens, "time"))
        table->session->scan->needs_wall_clock = true;
    return SQLITE_OK;
}

void access_free(struct access *access)
{
    lookup_free(access->lookup);
    free(access);
}

/* The value as the column would hold it, or false if SQLite would convert one or the other. */
static bool column_value_of(const struct sql_column *column, sqlite3_value *given,
                            struct arena *arena, struct value *value)
{
    if (sqlite3_value_type(given) != (column->kind == VALUE_TEXT ? SQLITE_TEXT : SQLITE_INTEGER))
        return false;
    if (column->kind != VALUE_TEXT) {
        *value = (struct value){column->kind, false, sqlite3_value_int64(given)};
        return true;
    }
    const char *text = allocated((void *)sqlite3_value_text(given));

    *value = value_of_text(text_new(arena, span_of_string(text)));
    return cell_text(value->bits)->size == (size_t)sqlite3_value_bytes(given);
}

static struct ts_range range_of(const struct access *access, sqlite3_value **values, int column,
                                bool with_varying)
{
    struct ts_range range = {INT64_MIN, INT64_MAX};

    for (size_t i = 0; i < access->condition_count; i++) {
        const struct condition *condition = &access->conditions[i];
        unsigned char op = condition->op;

        if (condition->column != column || (condition->varies && !with_varying) ||
            sqlite3_value_type(values[i]) != SQLITE_INTEGER)
            continue;
        int64_t at = sqlite3_value_int64(values[i]);

        if (op == SQLITE_INDEX_CONSTRAINT_EQ || op == SQLITE_INDEX_CONSTRAINT_GE ||
            op == SQLITE_INDEX_CONSTRAINT_GT)
            range.from = MAX(range.from, time_add(at, op == SQLITE_INDEX_CONSTRAINT_GT));
        if (op == SQLITE_INDEX_CONSTRAINT_EQ || op == SQLITE_INDEX_CONSTRAINT_LE ||
            op == SQLITE_INDEX_CONSTRAINT_LT)
            range.to = MIN(range.to, time_add(at, op != SQLITE_INDEX_CONSTRAINT_LT));
    }
    return range;
}

struct ts_range access_ts_range(const struct access *access, sqlite3_value **values)
{
    return range_of(access, values, SQL_COLUMN_TS, true);
}

bool access_keys(const struct access *access, sqlite3_value **values, struct arena *arena,
                 struct value *keys)
{
    for (size_t i = 0; i < access->condition_count; i++)
        if (is_key(&access->conditions[i]) &&
            !column_value_of(&access->table->columns.items[access->conditions[i].column], values[i],
                             arena, keys++))
            return false;
    return true;
}

/* NULL where the scan might drop a row that SQLite would keep. */
static struct filter *make_comparison(const struct sql_column *column, unsigned char op,
                                      sqlite3_value *given, struct arena *arena)
{
    const struct comparison *comparison = find_comparison(op);
    struct filter filter = {comparison->test, .is_negated = comparison->is_negated,
                            .column = column->reference};
    struct value value;

    if (!column_value_of(column, given, arena, &value))
        return nullptr;
    if (filter.test == TEST_GLOB &&
        (value.kind != VALUE_TEXT || strpbrk(cell_text(value.bits)->bytes, "[?\\")))
        return nullptr;
    if (filter.test != TEST_EQUAL && (value.kind == VALUE_UINT || value.kind == VALUE_ADDRESS) &&
        (int64_t)value.bits < 0)
        return nullptr;
    *(value.kind == VALUE_TEXT ? &filter.text : &filter.number) = value;
    return memcpy(arena_allocate(arena, sizeof filter), &filter, sizeof filter);
}

static struct filter *make_list(const struct sql_column *column, sqlite3_value *list,
                                struct arena *arena)
{
    struct filter *any = arena_allocate(arena, sizeof *any), **link = &any->children;
    sqlite3_value *item;
    int status = sqlite3_vtab_in_first(list, &item);

    for (size_t count = 0; status == SQLITE_OK; status = sqlite3_vtab_in_next(list, &item)) {
        if (++count > MAX_LIST_ITEMS ||
            !(*link = make_comparison(column, SQLITE_INDEX_CONSTRAINT_EQ, item, arena)))
            return nullptr;
        link = &(*link)->next;
    }
    any->test = TEST_ANY;
    return status == SQLITE_DONE && any->children ? any : nullptr;
}

/* Of all conditions but those on times, which narrow the row groups instead. */
static struct filter *make_filter(const struct access *access, sqlite3_value **values,
                                  bool with_varying, struct arena *arena)
{
    struct filter *all = arena_allocate(arena, sizeof *all), **link = &all->children;

    all->test = TEST_ALL;
    for (size_t i = 0; i < access->condition_count; i++) {
        const struct condition *condition = &access->conditions[i];
        const struct sql_column *column = &access->table->columns.items[condition->column];

        if ((condition->varies && !with_varying) || condition->column <= SQL_COLUMN_TIME)
            continue;
        *link = condition->is_list ? make_list(column, values[i], arena)
                                   : make_comparison(column, condition->op, values[i], arena);
        link = *link ? &(*link)->next : link;
    }
    return all->children ? all : nullptr;
}

static void narrow_time(struct candidate *candidate, struct ts_range range, int64_t offset)
{
    if (range.from > INT64_MIN)
        candidate->from = MAX(candidate->from, time_add(range.from, -offset));
    if (range.to < INT64_MAX)
        candidate->to = MIN(candidate->to, time_add(range.to, -offset));
}

/* A bound on ts that is written out has to mean one moment, unless it is for chosen traces. */
static bool needs_one_clock(const struct access *access, sqlite3_value **values)
{
    struct ts_range written = range_of(access, values, SQL_COLUMN_TS, false);

    for (size_t i = 0; i < access->condition_count; i++)
        if (access->table->columns.items[access->conditions[i].column].reference.source ==
            REFERENCE_TRACE)
            return false;
    return written.from > INT64_MIN || written.to < INT64_MAX;
}

int access_narrow(const struct access *access, sqlite3_value **values, bool with_varying,
                  struct arena *arena, struct candidates *found, struct error *err)
{
    const struct candidates *groups = &access->table->groups;
    const struct filter *filter = make_filter(access, values, with_varying, arena);
    struct ts_range own = range_of(access, values, SQL_COLUMN_TS, with_varying);
    struct ts_range wall = range_of(access, values, SQL_COLUMN_TIME, with_varying);
    bool checks_clocks = needs_one_clock(access, values);

    array_each (group, groups) {
        struct candidate candidate = *group;
        int64_t offset = view_wall_offset(group->view);

        if (checks_clocks && !views_share_clock(groups->items->view, group->view))
            return fail_mixing_clocks(err);
        narrow_time(&candidate, own, 0);
        if (offset != TIME_UNKNOWN)
            narrow_time(&candidate, wall, offset);
        candidate.filter = filter;
        if (candidate_is_in_time(&candidate))
            *array_push(found) = candidate;
    }
    return 0;
}
