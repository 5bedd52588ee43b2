/*
 * Turns the rows that decoders append into Parquet files, one for each schema, across traces.
 * Full row groups are encoded on spare cores while the decoder goes on.
 */
#pragma once

#include "table/footer.h"

struct table_writer;

struct table_file {
    const struct schema *schema;
    const struct footer *footer;
    struct buffer bytes; /* the receiver may take these, leaving an empty buffer */
    size_t footer_offset;
};

/* Receives each file as it is completed. A schema with many rows gets several. */
typedef int table_file_fn(void *context, struct table_file *, struct error *);

/* Where the rows of one schema go. */
struct table {
    uint64_t *next_row, *block_end;
    size_t width;
    struct text_pool *texts; /* for the texts and lists of the row that was appended last */
};

struct table_writer *table_writer_new(bool compress, table_file_fn *, void *context);
void table_writer_free(struct table_writer *);

/* Takes the schema. The table lasts as long as the writer. */
struct table *table_writer_table(struct table_writer *, struct schema *);

/* Rows appended from now on belong to this trace. */
void table_writer_begin_trace(struct table_writer *, uint64_t trace);

/* Encodes all rows so far. Texts outside table->texts that they point to must last until then. */
void table_writer_flush(struct table_writer *);

/* Completes the files. Reports the first failure of the receiver, whenever it happened. */
int table_writer_finish(struct table_writer *, struct error *);

void table_make_room(struct table *);

/* A row for the caller to fill. Rows need not come in order, but that is the fast case. */
static inline uint64_t *table_append(struct table *table)
{
    if (table->next_row == table->block_end)
        table_make_room(table);
    table->next_row += table->width;
    return table->next_row - table->width;
}
