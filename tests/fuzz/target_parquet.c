/* A table: its schema as the catalog has it, which is the first part, and its file. */
#include "index/table_reader.h"
#include "tests/fuzz/fuzz.h"

/* A query trusts every code, and every cell that points. */
static void check_vector(const struct column *column, struct vector vector, size_t rows)
{
    for (size_t row = 0; row < rows; row++)
        assert(vector.codes[row] < vector.cell_count);
    assert(vector.cell_count <= ROW_GROUP_MAX_ROWS + 1);
    for (size_t i = 0; i < vector.cell_count && column_holds_pointers(column); i++) {
        const struct text *text = cell_text(vector.cells[i]);

        assert((column->optional && vector.cells[i] == CELL_NULL) || !text->bytes[text->size]);
    }
}

static void read_columns(struct table_reader *reader, const struct table_source *source)
{
    array_each (group, &source->footer.groups) {
        array_each (column, &source->schema->columns) {
            struct vector_memory memory = {};
            struct vector vector;
            struct error err;

            if (table_read_column(reader, source, group, column - source->schema->columns.items,
                                  &memory, &vector, &err) == 0)
                check_vector(column, vector, group->rows);
            vector_memory_clear(&memory);
        }
    }
}

static void read_table(const struct schema *schema, struct span bytes)
{
    enum { TRAILER_BYTES = 8 };
    uint64_t footer_size =
        bytes.size < TRAILER_BYTES
            ? 0
            : load_uint(bytes.bytes + bytes.size - TRAILER_BYTES, 4, ORDER_LITTLE);
    struct table_reader reader = {};
    struct buffer file = {};
    struct error err;

    put_span(&file, bytes);
    buffer_reserve(&file, 1);
    struct table_source *source =
        table_reader_in_memory(&reader, schema, &file, bytes.size - TRAILER_BYTES - footer_size);

    if (table_read_footer(&reader, source, &err) == 0)
        read_columns(&reader, source);
    table_reader_clear(&reader);
}

void fuzz_parquet(struct span input)
{
    struct reader parts = reader_over(input, ORDER_UNKNOWN);
    struct error err;
    json_t *description = json_parse_object(read_part(&parts), "the schema", &err);
    struct schema *schema = schema_from_json(description);

    if (schema)
        read_table(schema, span_of(parts.next, parts.left));
    schema_free(schema);
    json_decref(description);
}
