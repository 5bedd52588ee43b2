#include "table/batch.h"

#include <inttypes.h>
#include <stdio.h>

enum { CELLS_IN_CACHE_LINE = 8 };

struct columns {
    uint64_t *cells;
    size_t count, rows, stride;
};

/* A block fits the first-level cache, so its rows are read from there for all columns but one. */
static void transpose(const struct batch *batch, const struct columns *columns)
{
    size_t width = columns->count, first = 0;

    array_each (block, &batch->blocks) {
        size_t rows = MIN(ROW_BLOCK_CELLS / width, columns->rows - first);
        const uint64_t *restrict from = *block;

        for (size_t cell = 0; cell < rows * width; cell += CELLS_IN_CACHE_LINE)
            __builtin_prefetch(from + cell);
        for (size_t column = 0; column < width; column++) {
            uint64_t *restrict to = columns->cells + column * columns->stride + first;

            for (size_t row = 0; row < rows; row++)
                to[row] = from[row * width + column];
        }
        first += rows;
    }
}

static int compare_rows(size_t a, size_t b, const struct columns *columns)
{
    const int64_t *cells = (const int64_t *)columns->cells;

    for (size_t column = 0; column < ORDER_COLUMN_COUNT; column++, cells += columns->stride)
        if (cells[a] != cells[b])
            return COMPARE(cells[a], cells[b]);
    return 0;
}

static int compare_row_numbers(const void *a, const void *b, void *columns)
{
    return compare_rows(*(const uint16_t *)a, *(const uint16_t *)b, columns);
}

static void sort_rows(struct columns *columns)
{
    size_t rows = columns->rows, in_order = 1;

    while (in_order < rows && compare_rows(in_order - 1, in_order, columns) <= 0)
        in_order++;
    if (in_order == rows)
        return;
    uint16_t *order = memcpy(reallocate(NULL, rows, sizeof *order), codes_counting_up(), rows * sizeof *order);
    uint64_t *unsorted = reallocate(NULL, rows, sizeof *unsorted);

    qsort_r(order, rows, sizeof *order, compare_row_numbers, columns);
    for (size_t column = 0; column < columns->count; column++) {
        uint64_t *cells = columns->cells + column * columns->stride;

        memcpy(unsorted, cells, rows * sizeof *cells);
        for (size_t row = 0; row < rows; row++)
            cells[row] = unsorted[order[row]];
    }
    free(order);
    free(unsorted);
}

static struct chunk encode_trace_column(struct batch *batch, struct chunk_encoder *encoder, uint64_t *cells)
{
    char id[TRACE_COLUMN_DIGITS + 1];

    snprintf(id, sizeof id, "%016" PRIx64, batch->group.trace);
    uint64_t cell = cell_of_text(text_intern(&batch->texts, span_of_string(id)));

    for (size_t row = 0; row < batch->group.rows; row++)
        cells[row] = cell;
    return chunk_encode(encoder, &trace_column, cells, batch->group.rows, &batch->encoded);
}

void batch_encode(struct batch *batch, struct batch_encoder *encoder)
{
    size_t width = batch->schema->columns.count, rows = batch->group.rows;
    struct columns columns = {NULL, width, rows, rows + CELLS_IN_CACHE_LINE}; /* to spread over cache sets */
    struct chunk *chunks = batch->group.chunks = allocate(width + 1, sizeof *chunks);

    if (!encoder->chunks)
        encoder->chunks = chunk_encoder_new(encoder->compress);
    columns.cells = (void *)buffer_reserve(&encoder->columns, width * columns.stride * sizeof(uint64_t));
    transpose(batch, &columns);
    sort_rows(&columns);
    for (size_t i = 0; i < width; i++)
        chunks[i] = chunk_encode(encoder->chunks, &batch->schema->columns.items[i],
                                 columns.cells + i * columns.stride, rows, &batch->encoded);
    chunks[width] = encode_trace_column(batch, encoder->chunks, columns.cells);
}

void batch_free(struct batch *batch, struct row_blocks *pool)
{
    if (!batch)
        return;
    array_each (block, &batch->blocks)
        row_block_give_back(pool, *block);
    free(batch->blocks.items);
    text_pool_clear(&batch->texts);
    free(batch->group.chunks);
    buffer_free(&batch->encoded);
    free(batch);
}

void batch_encoder_clear(struct batch_encoder *encoder)
{
    chunk_encoder_free(encoder->chunks);
    buffer_free(&encoder->columns);
}
