/*
 * SQLite's module for event tables. The first run of an access reads the scan as it goes. Later
 * runs, and those that want an order that the scan cannot give, use a lookup.
 */
#include "query/listing.h"
#include "sql/convert.h"
#include "sql/lookup.h"

struct cursor;

/* Moves to the next row. Returns 1, 0 at the end, or -1 with the cause in the session. */
typedef int advance_fn(struct cursor *);

struct cursor {
    sqlite3_vtab_cursor base; /* first, so that one converts to the other */
    struct event_table *table;
    const struct access *access;
    advance_fn *advance;
    struct block *block; /* NULL at the end */
    size_t row;

    struct arena memory;
    struct candidates candidates;
    size_t opened, selected; /* the lookup's groups so far, and the rows of own_block */
    struct feed *feed;
    struct block *own_block;
    struct listing listing;
    struct lookup *lookup, *own_lookup;
    struct entries entries;
};

static int advance_as_stored(struct cursor *cursor)
{
    if (!cursor->own_block || cursor->selected == cursor->own_block->slice->row_count) {
        block_close(cursor->own_block);
        cursor->own_block = nullptr;
        cursor->selected = 0;
        int found = block_feed_next(cursor->feed, cursor->table->session, &cursor->own_block);

        if (found <= 0)
            return found;
    }
    cursor->block = cursor->own_block;
    cursor->row = cursor->block->slice->rows[cursor->selected++];
    return 1;
}

static int advance_in_time(struct cursor *cursor)
{
    struct run *run;
    int found = listing_next(&cursor->listing, &run, &cursor->table->session->cause);

    if (found > 0) {
        run->layout = cursor->block =
            run->layout ? run->layout : block_over(cursor->table, &run->slice);
        cursor->row = run->row;
    }
    return found;
}

static int advance_in_entries(struct cursor *cursor)
{
    struct entries *left = &cursor->entries;

    if (left->first == left->end)
        return 0;
    const struct entry *entry =
        cursor->access->order == ROWS_BY_TS_DESCENDING ? --left->end : left->first++;

    cursor->block = lookup_block(cursor->lookup, entry);
    cursor->row = entry->row;
    return 1;
}

static int advance_in_groups(struct cursor *cursor)
{
    int found = cursor->entries.first != cursor->entries.end
                    ? 1
                    : lookup_group(cursor->lookup, cursor->opened++,
                                   cursor->access->order != ROWS_UNORDERED, &cursor->entries);

    return found > 0 ? advance_in_entries(cursor) : found;
}

static int blame_session(struct cursor *cursor)
{
    cursor->table->session->has_cause = true;
    return SQLITE_ERROR;
}

static int next_row(sqlite3_vtab_cursor *base)
{
    struct cursor *cursor = (struct cursor *)base;
    int found = cursor->advance(cursor);

    cursor->block = found > 0 ? cursor->block : nullptr;
    return found < 0 ? blame_session(cursor) : SQLITE_OK;
}

static void reset(struct cursor *cursor)
{
    block_close(cursor->own_block);
    feed_free(cursor->feed);
    listing_close(&cursor->listing);
    lookup_free(cursor->own_lookup);
    free(cursor->candidates.items);
    arena_clear(&cursor->memory);
    *cursor = (struct cursor){cursor->base, cursor->table};
}

static int narrow(struct cursor *cursor, sqlite3_value **values, bool with_varying)
{
    return access_narrow(cursor->access, values, with_varying, &cursor->memory, &cursor->candidates,
                         &cursor->table->session->cause);
}

static int start_scan(struct cursor *cursor, sqlite3_value **values)
{
    struct access access = *cursor->access;

    if (narrow(cursor, values, true))
        return -1;
    if (access.goes_by_keys || access.order == ROWS_BY_TS_DESCENDING) {
        access.key_count = access.goes_by_keys ? access.key_count : 0;
        cursor->lookup = cursor->own_lookup = lookup_new(&access, &cursor->candidates);
        cursor->advance = advance_in_groups;
        return cursor->lookup ? 0 : -1;
    }
    if (access.order == ROWS_BY_TS)
        listing_open_lazy(&cursor->listing, cursor->table->session->scan, &cursor->candidates);
    else
        cursor->feed = block_feed_new(cursor->access, &cursor->candidates);
    cursor->advance = access.order == ROWS_BY_TS ? advance_in_time : advance_as_stored;
    return 0;
}

static int start_lookup(struct cursor *cursor, struct access *access, sqlite3_value **values)
{
    struct value keys[MAX_GROUP_KEYS];

    if (!access->lookup && (narrow(cursor, values, false) ||
                            !(access->lookup = lookup_new(access, &cursor->candidates))))
        return -1;
    cursor->candidates.count = 0;
    cursor->lookup = access->lookup;
    cursor->advance = access->goes_by_keys ? advance_in_groups : advance_in_entries;
    if (access->goes_by_keys)
        return 0;
    if (!access_keys(access, values, &cursor->memory, keys))
        return start_scan(cursor, values);
    return lookup_find(access->lookup, keys, access_ts_range(access, values), &cursor->entries);
}

static int start(sqlite3_vtab_cursor *base, int index, const char *unused, int count,
                 sqlite3_value **values)
{
    struct cursor *cursor = (struct cursor *)base;
    struct access *access = cursor->table->accesses.items[index];
    bool is_first = !access->has_run;

    reset(cursor);
    cursor->access = access;
    for (int i = 0; i < count; i++)
        if (!access->conditions[i].is_list && sqlite3_value_type(values[i]) == SQLITE_NULL)
            return SQLITE_OK; /* nothing compares with null */
    access->has_run = true;
    if (is_first ? start_scan(cursor, values) : start_lookup(cursor, access, values))
        return blame_session(cursor);
    return next_row(base);
}

static int is_at_end(sqlite3_vtab_cursor *base)
{
    return !((struct cursor *)base)->block;
}

static int read_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column)
{
    struct cursor *cursor = (struct cursor *)base;

    block_result(cursor->block, cursor->row, column, context);
    return cursor->block->slice->failed ? blame_session(cursor) : SQLITE_OK;
}

/* SQLite tells rows apart by this when it runs the sides of an OR one by one. */
static int read_row_id(sqlite3_vtab_cursor *base, sqlite3_int64 *id)
{
    const struct cursor *cursor = (struct cursor *)base;
    struct map *numbers = &cursor->table->group_numbers;
    uintptr_t group = (uintptr_t)cursor->block->slice->group;

    if (cursor->block->weights)
        return SQLITE_INTERNAL; /* access_choose() keeps a folded statement from that */
    if (!map_get(numbers, group))
        map_put(numbers, group, (void *)(numbers->count + 1));
    *id =
        (int64_t)((uint64_t)(uintptr_t)map_get(numbers, group) * ROW_GROUP_MAX_ROWS + cursor->row);
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **opened)
{
    struct cursor *cursor = allocate(1, sizeof *cursor);

    cursor->table = (struct event_table *)table;
    *opened = &cursor->base;
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *cursor)
{
    reset((struct cursor *)cursor);
    free(cursor);
    return SQLITE_OK;
}

/* Only with NOT NULL does SQLite ask for min(ts) as the first row in order. */
static int connect_table(sqlite3 *database, void *context, int count, const char *const *arguments,
                         sqlite3_vtab **connected, char **message)
{
    struct event_table *table = context;
    struct buffer text = {};

    array_each (column, &table->columns)
        put_format(&text, "%s\"%s\" %s%s", text.size ? "," : "CREATE TABLE x(", column->name,
                   declared_type(column->kind),
                   column->is_hidden                                ? " HIDDEN"
                   : column == &table->columns.items[SQL_COLUMN_TS] ? " NOT NULL"
                                                                    : "");
    put_byte(&text, ')');
    int status = sqlite3_declare_vtab(database, buffer_string(&text));

    *connected = &table->base;
    if (status)
        *message = sqlite3_mprintf("%s: %s", table->name, sqlite3_errmsg(database));
    buffer_free(&text);
    return status;
}

static int disconnect_table(sqlite3_vtab *table)
{
    return SQLITE_OK;
}

void event_table_register(struct event_table *table)
{
    /* Without xCreate, a module is itself a table of its name. */
    static const sqlite3_module module = {
        .xConnect = connect_table,
        .xDisconnect = disconnect_table,
        .xBestIndex = access_choose,
        .xOpen = open_cursor,
        .xClose = close_cursor,
        .xFilter = start,
        .xNext = next_row,
        .xEof = is_at_end,
        .xColumn = read_column,
        .xRowid = read_row_id,
    };

    sqlite3_create_module(table->session->database, table->name, &module, table);
}
