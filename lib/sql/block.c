#include "sql/block.h"

#include "base/clock.h"
#include "sql/convert.h"

static void count_as_scanned(struct session *session, const struct slice *slice, size_t matched)
{
    session->scanned += slice->group->rows;
    session->matched += matched;
}

struct block *block_over(const struct event_table *table, struct slice *slice)
{
    struct arena *memory = &slice->memory.arena;
    struct block *block = arena_allocate(memory, sizeof *block);

    *block = (struct block){table, slice};
    block->columns = arena_allocate(memory, table->columns.count * sizeof *block->columns);
    count_as_scanned(table->session, slice, slice->row_count);
    return block;
}

struct fed_block {
    struct slice slice; /* first, as a feed has it */
    struct block block;
    size_t matched;
    struct series columns[];
};

static void prepare_block(struct slice *slice, const void *context)
{
    const struct access *access = context;
    const struct folding *folding = access->table->session->folding;
    struct fed_block *fed = (struct fed_block *)slice;

    fed->block = (struct block){access->table, slice, .columns = fed->columns};
    fed->matched = slice->row_count;
    if (folding && access->order == ROWS_UNORDERED)
        block_fold(&fed->block, folding);
}

struct feed *block_feed_new(const struct access *access, const struct candidates *candidates)
{
    const struct event_table *table = access->table;
    size_t size = sizeof(struct fed_block) + table->columns.count * sizeof(struct series);

    return (table->session->folding ? feed_new_unordered : feed_new)(
        table->session->scan, candidates, size, prepare_block, access);
}

int block_feed_next(struct feed *feed, struct session *session, struct block **block)
{
    struct slice *slice;
    int found;

    while ((found = session_is_overdue(session) ? -1 : feed_next(feed, &slice, &session->cause)) >
           0) {
        struct fed_block *fed = (struct fed_block *)slice;

        count_as_scanned(session, slice, fed->matched);
        if (slice->row_count) {
            *block = &fed->block;
            break;
        }
        feed_release(slice);
    }
    return found;
}

void block_close(struct block *block)
{
    feed_release(block ? block->slice : nullptr);
}

/* Members of structures are under their paths, as in "msg.len". */
static void result_payload(struct slice *slice, size_t row, sqlite3_context *context)
{
    const struct schema *schema = slice->source->schema;
    struct buffer object = {};

    put_byte(&object, '{');
    for (size_t i = ORDER_COLUMN_COUNT; i < schema->columns.count; i++) {
        const char *path = schema->columns.items[i].path;

        if (!path_shared_parents(path, "fields."))
            continue;
        struct series series = slice_column(slice, i);

        put_repeated(&object, ',', object.size > 1);
        put_json_string(&object, span_of_string(strchr(path, '.') + 1));
        put_byte(&object, ':');
        put_value_json(&object, series_at(&series, row), false);
    }
    put_byte(&object, '}');
    sqlite3_result_text64(context, (char *)object.bytes, object.size, free, SQLITE_UTF8);
}

void block_result(struct block *block, size_t row, int index, sqlite3_context *context)
{
    const struct sql_column *column = &block->table->columns.items[index];

    if (index == SQL_COLUMN_WEIGHT) {
        sqlite3_result_int(context, block->weights ? block->weights[row] : 1);
        return;
    }
    if (sql_column_is_payload(column)) {
        result_payload(block->slice, row, context);
        return;
    }
    struct value value = series_at(block_column(block, index), row);

    /* A column of several kinds cannot tell how to read a bit pattern. */
    if (!column->kind && !value_points_to_text(value))
        result_number(context, value);
    else
        result_cell(context, value);
}
