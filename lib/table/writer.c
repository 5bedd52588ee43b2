#include "table/writer.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/pipeline.h"

enum {
    FIRST_BATCH_ROWS = 64,
    ROWS_BETWEEN_CHECKS = 1024,
    BATCH_MAX_BYTES = 8 << 20,
    ALL_BATCHES_MAX_BYTES = 96 << 20,
    FILE_MAX_BYTES = 16 << 20,
    ALL_FILES_MAX_BYTES = 64 << 20,
    TRANSPOSE_ROWS = 64,
    COLUMN_PADDING_CELLS = 8, /* so that columns do not share cache sets */
};

/* A row group on its way: rows, then the encoded chunks. */
struct batch {
    struct schema_table *owner;
    uint64_t *cells;
    size_t capacity_rows;
    struct text_pool texts;
    struct row_group group;
    struct buffer encoded;
};

struct schema_table {
    struct table table; /* first, so that one converts to the other */
    struct table_writer *writer;
    struct schema *schema;
    struct batch *batch;
    size_t batch_bytes; /* as last counted in writer->batch_bytes */
    size_t usual_rows;
    struct footer footer;
    struct buffer file;
};

struct encoding_scratch {
    struct chunk_encoder *encoder;
    struct buffer columns;
};

struct table_writer {
    bool compress;
    table_file_fn *receive;
    void *context;
    uint64_t trace;
    struct map by_schema;
    ARRAY(struct schema_table *) tables;
    size_t batch_bytes, file_bytes;
    struct pipeline *pipeline;
    struct encoding_scratch scratch[PIPELINE_MAX_THREADS];
    bool failed;
    struct error failure;
};

static int compare_rows(const void *a, const void *b)
{
    const int64_t *left = a, *right = b;

    for (size_t column = 0; column < ORDER_COLUMN_COUNT; column++)
        if (left[column] != right[column])
            return COMPARE(left[column], right[column]);
    return 0;
}

/* Copies rows into columns that are `stride` cells apart. Returns whether they were in order. */
static bool transpose(const uint64_t *cells, size_t rows, size_t width, uint64_t *columns,
                      size_t stride)
{
    bool in_order = true;

    for (size_t first = 0; first < rows; first += TRANSPOSE_ROWS) {
        size_t end = MIN(first + TRANSPOSE_ROWS, rows);

        for (size_t row = MAX(first, 1); row < end; row++)
            in_order &= compare_rows(cells + (row - 1) * width, cells + row * width) <= 0;
        for (size_t column = 0; column < width; column++)
            for (size_t row = first; row < end; row++)
                columns[column * stride + row] = cells[row * width + column];
    }
    return in_order;
}

static struct chunk encode_trace_column(struct batch *batch, struct chunk_encoder *encoder,
                                        uint64_t *cells)
{
    char id[TRACE_COLUMN_DIGITS + 1];

    snprintf(id, sizeof id, "%016" PRIx64, batch->group.trace);
    uint64_t cell = cell_of_text(text_intern(&batch->texts, span_of_string(id)));

    for (size_t row = 0; row < batch->group.rows; row++)
        cells[row] = cell;
    return chunk_encode(encoder, &trace_column, cells, batch->group.rows, &batch->encoded);
}

/* Runs on any thread. */
static void encode_batch(void *item, unsigned thread, void *context)
{
    struct table_writer *writer = context;
    struct encoding_scratch *scratch = &writer->scratch[thread];
    struct batch *batch = item;
    const struct schema *schema = batch->owner->schema;
    size_t width = schema->columns.count, rows = batch->group.rows;
    size_t stride = rows + COLUMN_PADDING_CELLS;
    uint64_t *columns = (void *)buffer_reserve(&scratch->columns, width * stride * sizeof *columns);

    if (!scratch->encoder)
        scratch->encoder = chunk_encoder_new(writer->compress);
    if (!transpose(batch->cells, rows, width, columns, stride)) {
        qsort(batch->cells, rows, width * sizeof *batch->cells, compare_rows);
        transpose(batch->cells, rows, width, columns, stride);
    }
    batch->group.chunks = allocate(width + 1, sizeof *batch->group.chunks);
    for (size_t i = 0; i < width; i++)
        batch->group.chunks[i] = chunk_encode(scratch->encoder, &schema->columns.items[i],
                                              columns + i * stride, rows, &batch->encoded);
    batch->group.chunks[width] = encode_trace_column(batch, scratch->encoder, columns);
}

static void complete_file(struct schema_table *table)
{
    struct table_writer *writer = table->writer;
    struct table_file file = {table->schema, &table->footer, table->file, table->file.size};

    if (!table->footer.groups.count)
        return;
    writer->file_bytes -= table->file.size;
    table->file = (struct buffer){0};
    table->footer.compressed = writer->compress;
    footer_encode(&table->footer, table->schema, &file.bytes);
    if (!writer->failed && writer->receive(writer->context, &file, &writer->failure))
        writer->failed = true;
    buffer_free(&file.bytes);
    footer_clear(&table->footer);
}

static void free_batch(struct batch *batch)
{
    if (!batch)
        return;
    free(batch->cells);
    text_pool_clear(&batch->texts);
    free(batch->group.chunks);
    buffer_free(&batch->encoded);
    free(batch);
}

static void add_to_file(struct batch *batch)
{
    struct schema_table *table = batch->owner;
    struct table_writer *writer = table->writer;
    size_t size_before = table->file.size;

    if (!size_before)
        put_string(&table->file, PARQUET_MAGIC);
    for (size_t i = 0; i <= table->table.width; i++)
        batch->group.chunks[i].offset += table->file.size;
    put_span(&table->file, buffer_span(&batch->encoded));
    *array_push(&table->footer.groups) = batch->group;
    batch->group.chunks = NULL;
    free_batch(batch);

    writer->file_bytes += table->file.size - size_before;
    if (table->file.size >= FILE_MAX_BYTES)
        complete_file(table);
    if (writer->file_bytes >= ALL_FILES_MAX_BYTES)
        array_each (each, &writer->tables)
            complete_file(*each);
}

static size_t rows_in_batch(const struct schema_table *table)
{
    return table->batch ? (table->table.next_row - table->batch->cells) / table->table.width : 0;
}

static void submit_batch(struct schema_table *table)
{
    struct table_writer *writer = table->writer;

    if (!table->batch)
        return;
    table->batch->group = (struct row_group){.trace = writer->trace, .rows = rows_in_batch(table)};
    for (struct batch *done;
         (done = pipeline_take(writer->pipeline, pipeline_is_full(writer->pipeline)));)
        add_to_file(done);
    pipeline_submit(writer->pipeline, table->batch);
    writer->batch_bytes -= table->batch_bytes;
    table->batch = NULL;
    table->batch_bytes = 0;
    table->table = (struct table){.width = table->table.width};
}

static struct schema_table *largest_table(const struct table_writer *writer)
{
    struct schema_table *largest = writer->tables.items[0];

    array_each (table, &writer->tables)
        if ((*table)->batch_bytes > largest->batch_bytes)
            largest = *table;
    return largest;
}

static void keep_within_limits(struct schema_table *table)
{
    struct table_writer *writer = table->writer;
    size_t rows = rows_in_batch(table);

    if (table->batch) {
        writer->batch_bytes -= table->batch_bytes;
        table->batch_bytes =
            rows * table->table.width * sizeof(uint64_t) + table->batch->texts.arena.size_bytes;
        writer->batch_bytes += table->batch_bytes;
    }
    if (rows == ROW_GROUP_MAX_ROWS || table->batch_bytes >= BATCH_MAX_BYTES) {
        table->usual_rows = rows;
        submit_batch(table);
    }
    while (writer->batch_bytes >= ALL_BATCHES_MAX_BYTES)
        submit_batch(largest_table(writer));
}

void table_make_room(struct table *public)
{
    struct schema_table *table = (struct schema_table *)public;

    keep_within_limits(table);
    size_t rows = rows_in_batch(table);

    if (!table->batch) {
        table->batch = allocate(1, sizeof *table->batch);
        table->batch->owner = table;
    }
    struct batch *batch = table->batch;

    if (rows == batch->capacity_rows) {
        batch->capacity_rows = rows ? MIN(4 * rows, ROW_GROUP_MAX_ROWS) : table->usual_rows;
        batch->cells =
            reallocate(batch->cells, batch->capacity_rows, public->width * sizeof *batch->cells);
    }
    public->texts = &batch->texts;
    public->next_row = batch->cells + rows * public->width;
    public->checked_end =
        batch->cells + MIN(rows + ROWS_BETWEEN_CHECKS, batch->capacity_rows) * public->width;
}

struct table_writer *table_writer_new(bool compress, table_file_fn *receive, void *context)
{
    struct table_writer *writer = allocate(1, sizeof *writer);

    writer->compress = compress;
    writer->receive = receive;
    writer->context = context;
    writer->pipeline = pipeline_new(encode_batch, writer);
    return writer;
}

void table_writer_free(struct table_writer *writer)
{
    if (!writer)
        return;
    for (struct batch *batch; (batch = pipeline_take(writer->pipeline, true));)
        free_batch(batch);
    pipeline_free(writer->pipeline);
    for (size_t i = 0; i < PIPELINE_MAX_THREADS; i++) {
        chunk_encoder_free(writer->scratch[i].encoder);
        buffer_free(&writer->scratch[i].columns);
    }
    array_each (table, &writer->tables) {
        free_batch((*table)->batch);
        footer_clear(&(*table)->footer);
        buffer_free(&(*table)->file);
        schema_free((*table)->schema);
        free(*table);
    }
    free(writer->tables.items);
    map_clear(&writer->by_schema, NULL);
    free(writer);
}

struct table *table_writer_table(struct table_writer *writer, struct schema *schema)
{
    uint64_t id = schema_id(schema);
    struct schema_table *table = map_get(&writer->by_schema, id);

    if (table) {
        schema_free(schema);
        return &table->table;
    }
    table = allocate(1, sizeof *table);
    table->table.width = schema->columns.count;
    table->writer = writer;
    table->schema = schema;
    table->usual_rows = FIRST_BATCH_ROWS;
    *array_push(&writer->tables) = table;
    map_put(&writer->by_schema, id, table);
    return &table->table;
}

void table_writer_flush(struct table_writer *writer)
{
    array_each (table, &writer->tables)
        submit_batch(*table);
    for (struct batch *done; (done = pipeline_take(writer->pipeline, true));)
        add_to_file(done);
}

void table_writer_begin_trace(struct table_writer *writer, uint64_t trace)
{
    table_writer_flush(writer);
    writer->trace = trace;
}

int table_writer_finish(struct table_writer *writer, struct error *err)
{
    table_writer_flush(writer);
    array_each (table, &writer->tables)
        complete_file(*table);
    if (writer->failed)
        *err = writer->failure;
    return writer->failed ? -1 : 0;
}
