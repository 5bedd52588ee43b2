#include "table/batch.h"

#include <inttypes.h>
#include <stdio.h>

/* Larger dictionaries, of all columns of all types at once, would not stay in the cache. */
enum { EARLY_DICTIONARY_MAX_CELLS = 256 };

/* A column is in one of three states, and only moves on to a later one. */
struct batch_column {
    struct dictionary dictionary;
    uint16_t *codes; /* NULL while all rows are the same */
    uint64_t *cells; /* of each row, in place of those two; or NULL */
    uint64_t last_cell;
    uint16_t last_code;
};

/* Timestamps are nearly all distinct, and lists are stored row by row. */
static bool is_never_coded(const struct batch *batch, size_t column)
{
    return column == COLUMN_TS || batch->schema->columns.items[column].list;
}

static void set_capacity(struct batch *batch, size_t rows)
{
    batch->capacity_rows = rows = MIN(rows, ROW_GROUP_MAX_ROWS);
    for (size_t i = 0; i < batch->schema->columns.count; i++) {
        struct batch_column *column = &batch->columns[i];

        if (column->cells || is_never_coded(batch, i))
            column->cells = reallocate(column->cells, rows, sizeof *column->cells);
        else if (column->codes)
            column->codes = reallocate(column->codes, rows, sizeof *column->codes);
    }
}

struct batch *batch_new(const struct schema *schema, size_t expected_rows, void *owner)
{
    struct batch *batch = allocate(1, sizeof *batch);

    *batch = (struct batch){schema, allocate(schema->columns.count, sizeof *batch->columns),
                            .owner = owner};
    set_capacity(batch, expected_rows);
    return batch;
}

static void clear_column(struct batch_column *column)
{
    dictionary_clear(&column->dictionary);
    free(column->codes);
    free(column->cells);
    *column = (struct batch_column){};
}

void batch_free(struct batch *batch)
{
    if (!batch)
        return;
    for (size_t i = 0; i < batch->schema->columns.count; i++)
        clear_column(&batch->columns[i]);
    free(batch->columns);
    text_pool_clear(&batch->texts);
    free(batch->group.chunks);
    buffer_free(&batch->encoded);
    free(batch);
}

static struct vector vector_of(const struct batch_column *column, size_t rows)
{
    if (column->cells)
        return (struct vector){codes_counting_up(), column->cells, rows};
    return (struct vector){column->codes ? column->codes : codes_all_zero(),
                           column->dictionary.cells.items, column->dictionary.cells.count};
}

static bool is_all(struct strip strip, uint64_t cell)
{
    uint64_t differences = 0;

    if (strip_cell(strip, strip.count - 1) != cell)
        return false;
#pragma GCC unroll 8
    for (size_t row = 0; row < strip.count; row++)
        differences |= strip_cell(strip, row) ^ cell;
    return !differences;
}

static void drop_codes(const struct batch *batch, struct batch_column *column, size_t rows)
{
    uint64_t *cells = reallocate(nullptr, batch->capacity_rows, sizeof *cells);

    for (size_t row = 0; row < rows; row++)
        cells[row] = column->dictionary.cells.items[column->codes[row]];
    clear_column(column);
    column->cells = cells;
}

static void add_coded(const struct batch *batch, struct batch_column *column, struct strip strip)
{
    size_t first = batch->group.rows;

    if (!first)
        *array_push(&column->dictionary.cells) = column->last_cell = strip_cell(strip, 0);
    if (is_all(strip, column->last_cell)) {
        uint16_t code = column->last_code;

        for (size_t row = 0; column->codes && row < strip.count; row++)
            column->codes[first + row] = code;
        return;
    }
    if (!column->codes)
        column->codes = memset(reallocate(nullptr, batch->capacity_rows, sizeof *column->codes), 0,
                               first * sizeof *column->codes);
    dictionary_code(&column->dictionary, strip, column->codes + first);
    column->last_cell = strip_cell(strip, strip.count - 1);
    column->last_code = column->codes[first + strip.count - 1];
    if (column->dictionary.cells.count > EARLY_DICTIONARY_MAX_CELLS)
        drop_codes(batch, column, first + strip.count);
}

void batch_add_rows(struct batch *batch, const uint64_t *rows, size_t count)
{
    size_t width = batch->schema->columns.count, first = batch->group.rows;

    if (!count)
        return;
    if (first + count > batch->capacity_rows)
        set_capacity(batch, 4 * (first + count));
    for (size_t i = 0; i < width; i++) {
        struct strip strip = {rows + i, width, count};
        uint64_t *restrict cells = batch->columns[i].cells;

        if (cells)
            for (size_t row = 0; row < count; row++)
                cells[first + row] = strip_cell(strip, row);
        else
            add_coded(batch, &batch->columns[i], strip);
    }
    batch->group.rows += count;
}

size_t batch_size_bytes(const struct batch *batch)
{
    size_t size =
        batch->texts.arena.size_bytes +
        (batch->texts.by_hash.capacity + batch->texts.derived.capacity) * sizeof(struct map_entry);

    for (size_t i = 0; i < batch->schema->columns.count; i++) {
        const struct batch_column *column = &batch->columns[i];

        size += (column->cells   ? 8
                 : column->codes ? 2
                                 : 0) *
                    batch->group.rows +
                8 * column->dictionary.cells.capacity + ((size_t)2 << column->dictionary.slot_bits);
    }
    return size;
}

/* The vectors are those of the order columns. */
static int compare_rows(const void *a, const void *b, void *vectors)
{
    const struct vector *vector = vectors;

    for (size_t i = 0; i < ORDER_COLUMN_COUNT; i++, vector++) {
        int64_t left = (int64_t)vector->cells[vector->codes[*(const uint16_t *)a]];
        int64_t right = (int64_t)vector->cells[vector->codes[*(const uint16_t *)b]];

        if (left != right)
            return COMPARE(left, right);
    }
    return 0;
}

static bool is_in_order(struct vector *keys, size_t rows)
{
    const int64_t *times = (const int64_t *)keys[COLUMN_TS].cells;

    for (size_t row = 1; row < rows; row++)
        if (times[row - 1] >= times[row] &&
            compare_rows(&(uint16_t){row - 1}, &(uint16_t){row}, keys) > 0)
            return false;
    return true;
}

/* The rows' numbers in sorted order, which the caller frees; or NULL if they are in order. */
static uint16_t *find_order(const struct batch *batch)
{
    size_t rows = batch->group.rows;
    struct vector keys[ORDER_COLUMN_COUNT];

    for (size_t i = 0; i < ORDER_COLUMN_COUNT; i++)
        keys[i] = vector_of(&batch->columns[i], rows);
    if (is_in_order(keys, rows))
        return nullptr;
    uint16_t *order =
        memcpy(reallocate(nullptr, rows, sizeof *order), codes_counting_up(), rows * sizeof *order);

    qsort_r(order, rows, sizeof *order, compare_rows, keys);
    return order;
}

/* Codes a column that has a cell for each row, unless it turns out to be better without. */
static void code_late(struct batch_column *column, const struct column *kind, size_t rows)
{
    size_t most_cells = chunk_dictionary_limit(kind, rows);

    column->codes = reallocate(nullptr, rows, sizeof *column->codes);
    dictionary_reserve(&column->dictionary, most_cells);
    for (size_t row = 0; row < rows; row += STRIP_MAX_ROWS) {
        dictionary_code(&column->dictionary,
                        (struct strip){column->cells + row, 1, MIN(STRIP_MAX_ROWS, rows - row)},
                        column->codes + row);
        if (column->dictionary.cells.count > most_cells)
            return;
    }
    free(column->cells);
    column->cells = nullptr;
}

static struct chunk encode_column(struct batch *batch, size_t index, const uint16_t *order,
                                  struct chunk_encoder *encoder)
{
    const struct column *kind = &batch->schema->columns.items[index];
    struct batch_column *column = &batch->columns[index];
    size_t rows = batch->group.rows;
    uint16_t *sorted = nullptr;

    if (column->cells && !is_never_coded(batch, index))
        code_late(column, kind, rows);
    struct vector vector = vector_of(column, rows);

    if (order && vector.cell_count > 1) {
        sorted = reallocate(nullptr, rows, sizeof *sorted);
        for (size_t row = 0; row < rows; row++)
            sorted[row] = vector.codes[order[row]];
        vector.codes = sorted;
    }
    struct chunk chunk = chunk_encode(encoder, kind, vector, rows, &batch->encoded);

    free(sorted);
    clear_column(column); /* so that the next one gets memory that is in the cache */
    return chunk;
}

void batch_encode(struct batch *batch, struct chunk_encoder *encoder)
{
    size_t width = batch->schema->columns.count, rows = batch->group.rows;
    struct chunk *chunks = batch->group.chunks = allocate(width + 1, sizeof *chunks);
    uint16_t *order = find_order(batch);
    char id[TRACE_COLUMN_DIGITS + 1];

    for (size_t i = 0; i < width; i++)
        chunks[i] = encode_column(batch, i, order, encoder);
    free(order);
    snprintf(id, sizeof id, "%016" PRIx64, batch->group.trace);
    uint64_t trace = cell_of_text(text_intern(&batch->texts, span_of_string(id)));

    chunks[width] =
        chunk_encode(encoder, &trace_column, (struct vector){codes_all_zero(), &trace, 1}, rows,
                     &batch->encoded);
}
