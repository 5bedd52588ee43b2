#include "table/writer.h"

#include <sys/resource.h>
#include <unistd.h>

#include "base/pipeline.h"
#include "table/batch.h"

enum {
    THREAD_WORTHY_ROWS = 4096,
    ENCODER_NICENESS = 10,
    BATCH_MAX_BYTES = 8 << 20,
    ALL_BATCHES_MAX_BYTES = 32 << 20,
    FILE_MAX_BYTES = 16 << 20,
    ALL_FILES_MAX_BYTES = 32 << 20,
};

struct schema_table {
    struct table table; /* first, so that one converts to the other */
    struct table_writer *writer;
    struct schema *schema;
    uint64_t *block;
    struct batch *batch;
    size_t expected_rows;
    size_t batch_bytes; /* as last counted in writer->batch_bytes */
    struct footer footer;
    struct buffer file;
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
    struct chunk_encoder *encoders[PIPELINE_MAX_THREADS];
    bool failed;
    struct error failure;
};

/* Runs on any thread. */
static void encode_batch(void *batch, unsigned thread, void *context)
{
    struct table_writer *writer = context;

    if (!writer->encoders[thread]) {
        writer->encoders[thread] = chunk_encoder_new(writer->compress);
        if (thread) /* it gives way to the thread that reads ahead, which the decoder waits for */
            setpriority(PRIO_PROCESS, gettid(), getpriority(PRIO_PROCESS, 0) + ENCODER_NICENESS);
    }
    batch_encode(batch, writer->encoders[thread]);
}

static void complete_file(struct schema_table *table)
{
    struct table_writer *writer = table->writer;
    struct table_file file = {table->schema, &table->footer, table->file, table->file.size};

    if (!table->footer.groups.count)
        return;
    writer->file_bytes -= table->file.size;
    table->file = (struct buffer){};
    table->footer.compressed = writer->compress;
    footer_encode(&table->footer, table->schema, &file.bytes);
    if (!writer->failed && writer->receive(writer->context, &file, &writer->failure))
        writer->failed = true;
    buffer_free(&file.bytes);
    footer_clear(&table->footer);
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
    batch->group.chunks = nullptr;
    batch_free(batch);

    writer->file_bytes += table->file.size - size_before;
    if (table->file.size >= FILE_MAX_BYTES)
        complete_file(table);
    if (writer->file_bytes >= ALL_FILES_MAX_BYTES)
        array_each (each, &writer->tables)
            complete_file(*each);
}

static void empty_block(struct schema_table *table)
{
    batch_add_rows(table->batch, table->block,
                   (table->table.next_row - table->block) / table->table.width);
    table->table.next_row = table->block;
}

static void submit_batch(struct schema_table *table)
{
    struct table_writer *writer = table->writer;

    if (!table->batch)
        return;
    table->batch->group.trace = writer->trace;
    empty_block(table);
    table->expected_rows = table->batch->group.rows;
    for (struct batch *done;
         (done = pipeline_take(writer->pipeline, pipeline_is_full(writer->pipeline)));)
        add_to_file(done);
    if (table->expected_rows < THREAD_WORTHY_ROWS && pipeline_is_empty(writer->pipeline)) {
        encode_batch(table->batch, 0, writer);
        add_to_file(table->batch);
    } else {
        pipeline_submit(writer->pipeline, table->batch);
    }
    writer->batch_bytes -= table->batch_bytes;
    table->batch = nullptr;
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
    const struct batch *batch = table->batch;

    writer->batch_bytes -= table->batch_bytes;
    table->batch_bytes = batch_size_bytes(batch);
    writer->batch_bytes += table->batch_bytes;
    if (batch->group.rows == ROW_GROUP_MAX_ROWS || table->batch_bytes >= BATCH_MAX_BYTES)
        submit_batch(table);
    while (writer->batch_bytes >= ALL_BATCHES_MAX_BYTES)
        submit_batch(largest_table(writer));
}

/* A row group's size is a multiple of a block's, so a block never straddles two. */
void table_make_room(struct table *public)
{
    struct schema_table *table = (struct schema_table *)public;

    if (table->batch) {
        empty_block(table);
        keep_within_limits(table);
    }
    if (!table->batch) {
        table->batch = batch_new(table->schema, table->expected_rows, table);
        *public = (struct table){table->block, table->block + STRIP_MAX_ROWS * public->width,
                                 public->width, &table->batch->texts};
    }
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
        batch_free(batch);
    pipeline_free(writer->pipeline);
    for (size_t i = 0; i < PIPELINE_MAX_THREADS; i++)
        chunk_encoder_free(writer->encoders[i]);
    array_each (table, &writer->tables) {
        batch_free((*table)->batch);
        free((*table)->block);
        footer_clear(&(*table)->footer);
        buffer_free(&(*table)->file);
        schema_free((*table)->schema);
        free(*table);
    }
    free(writer->tables.items);
    map_clear(&writer->by_schema, nullptr);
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
    table->block =
        reallocate(nullptr, STRIP_MAX_ROWS, schema->columns.count * sizeof *table->block);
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
