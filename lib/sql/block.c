#include "sql/block.h"

#include "base/clock.h"
#include "sql/convert.h"

struct block *block_over(const struct event_table *table, struct slice *slice)
{
    size_t size = sizeof(struct block) + table->columns.count * sizeof(struct series);
    struct block *block = memset(slice_allocate(slice, 1, size), 0, size);

    block->table = table;
    block->slice = slice;
    table->session->scanned += slice->group->rows;
    table->session->matched += slice->row_count;
    return block;
}

struct block *block_open(const struct event_table *table, const struct candidate *candidate)
{
    struct session *session = table->session;
    struct slice *slice = allocate(1, sizeof *slice);
    int status = scan_read(session->scan, candidate, slice, &session->cause);
    struct block *block = block_over(table, slice);

    if (!status && !session_is_overdue(session))
        return block;
    block_close(block);
    return NULL;
}

void block_close(struct block *block)
{
    struct slice *slice = block ? block->slice : NULL;

    if (slice)
        slice_close(slice);
    free(slice);
}

/* Members of structures are under their paths, as in "msg.len". */
static void result_payload(struct slice *slice, size_t row, sqlite3_context *context)
{
    const struct schema *schema = slice->source->schema;
    struct buffer object = {0};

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

    if (column->kind == VALUE_JSON && !column->reference.path) {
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
