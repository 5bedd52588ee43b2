#include "table/batch.h"

#include <inttypes.h>
#include <stdio.h>

enum { FIRST_SLOT_BITS = 6, MOST_SLOT_BITS = 16, SHORTEST_USEFUL_RUN = 12 };

/* Timestamps are nearly all distinct, so that column has a cell for each row, and no codes. */
struct batch_column {
    ARRAY(uint64_t) cells;
    uint16_t *codes;
    uint16_t *slots; /* a hash table of codes, plus one */
    unsigned slot_bits;
};

static void set_capacity(struct batch *batch, size_t rows)
{
    struct batch_column *times = &batch->columns[COLUMN_TS];

    batch->capacity_rows = MIN(rows, ROW_GROUP_MAX_ROWS);
    times->cells.items = reallocate(times->cells.items, batch->capacity_rows, sizeof(uint64_t));
    for (size_t i = COLUMN_TS + 1; i < batch->schema->columns.count; i++)
        batch->columns[i].codes =
            reallocate(batch->columns[i].codes, batch->capacity_rows, sizeof(uint16_t));
}

struct batch *batch_new(const struct schema *schema, size_t expected_rows, void *owner)
{
    struct batch *batch = allocate(1, sizeof *batch);

    *batch = (struct batch){schema, allocate(schema->columns.count, sizeof *batch->columns),
                            .owner = owner};
    set_capacity(batch, expected_rows);
    return batch;
}

void batch_free(struct batch *batch)
{
    if (!batch)
        return;
    for (size_t i = 0; i < batch->schema->columns.count; i++) {
        free(batch->columns[i].cells.items);
        free(batch->columns[i].codes);
        free(batch->columns[i].slots);
    }
    free(batch->columns);
    text_pool_clear(&batch->texts);
    free(batch->group.chunks);
    buffer_free(&batch->encoded);
    free(batch);
}

static inline uint16_t *find_slot(const struct batch_column *column, uint64_t cell)
{
    size_t slot = hash_u64(cell) >> (64 - column->slot_bits),
           mask = ((size_t)1 << column->slot_bits) - 1;

    while (column->slots[slot] && column->cells.items[column->slots[slot] - 1] != cell)
        slot = (slot + 1) & mask;
    return &column->slots[slot];
}

/* The table is kept nearly empty while it can be, since a collision is a mispredicted branch. */
static void make_slots(struct batch_column *column, size_t more)
{
    unsigned bits = MAX(column->slot_bits, FIRST_SLOT_BITS);

    while (bits < MOST_SLOT_BITS && (8 * column->cells.count + 2 * more) >> bits)
        bits = MIN(bits + 2, MOST_SLOT_BITS);
    if (bits == column->slot_bits)
        return;
    free(column->slots);
    column->slots = allocate((size_t)1 << bits, sizeof *column->slots);
    column->slot_bits = bits;
    for (size_t code = 0; code < column->cells.count; code++)
        *find_slot(column, column->cells.items[code]) = code + 1;
}

static inline uint16_t code_of(struct batch_column *column, uint64_t cell)
{
    uint16_t *slot = find_slot(column, cell);

    if (!*slot) {
        *array_push(&column->cells) = cell;
        *slot = column->cells.count;
    }
    return *slot - 1;
}

/*
 * The cells are `stride` apart. Many columns, such as the CPU and the task, come in runs that need
 * one look-up each. In the others a test for that would be mispredicted, so it stops after a few
 * runs.
 */
static void add_cells(struct batch_column *column, const uint64_t *cells, size_t stride,
                      size_t count, uint16_t *restrict codes)
{
    size_t row = 0;

    make_slots(column, count);
    for (size_t runs = 0; row < count && runs <= 1 + row / SHORTEST_USEFUL_RUN; runs++) {
        uint64_t cell = cells[row * stride];
        uint16_t code = code_of(column, cell);

        do
            codes[row++] = code;
        while (row < count && cells[row * stride] == cell);
    }
    for (; row < count; row++)
        codes[row] = code_of(column, cells[row * stride]);
}

/* Lists are stored row by row, so there is nothing to gain from finding equal ones. */
static void add_lists(struct batch_column *column, const uint64_t *cells, size_t stride,
                      size_t count, uint16_t *restrict codes)
{
    for (size_t row = 0; row < count; row++) {
        codes[row] = column->cells.count;
        *array_push(&column->cells) = cells[row * stride];
    }
}

void batch_add_rows(struct batch *batch, const uint64_t *rows, size_t count)
{
    size_t width = batch->schema->columns.count, first = batch->group.rows;

    if (!count)
        return;
    if (first + count > batch->capacity_rows)
        set_capacity(batch, 4 * (first + count));
    for (size_t row = 0; row < count; row++)
        batch->columns[COLUMN_TS].cells.items[first + row] = rows[row * width + COLUMN_TS];
    for (size_t i = COLUMN_TS + 1; i < width; i++)
        (batch->schema->columns.items[i].list ? add_lists : add_cells)(
            &batch->columns[i], rows + i, width, count, batch->columns[i].codes + first);
    batch->columns[COLUMN_TS].cells.count = batch->group.rows += count;
}

size_t batch_size_bytes(const struct batch *batch)
{
    size_t size =
        batch->texts.arena.size_bytes + batch->texts.by_hash.capacity * sizeof(struct map_entry);

    for (size_t i = 0; i < batch->schema->columns.count; i++)
        size += 2 * batch->group.rows + 8 * batch->columns[i].cells.count +
                ((size_t)2 << batch->columns[i].slot_bits);
    return size;
}

static struct vector vector_of(const struct batch_column *column)
{
    return (struct vector){column->codes ? column->codes : codes_counting_up(), column->cells.items,
                           column->cells.count};
}

static int compare_rows(const void *a, const void *b, void *columns)
{
    for (size_t i = 0; i < ORDER_COLUMN_COUNT; i++) {
        struct vector vector = vector_of((const struct batch_column *)columns + i);
        int64_t left = (int64_t)vector.cells[vector.codes[*(const uint16_t *)a]];
        int64_t right = (int64_t)vector.cells[vector.codes[*(const uint16_t *)b]];

        if (left != right)
            return COMPARE(left, right);
    }
    return 0;
}

static bool is_in_order(struct batch *batch)
{
    const int64_t *times = (const int64_t *)batch->columns[COLUMN_TS].cells.items;

    for (size_t row = 1; row < batch->group.rows; row++)
        if (times[row - 1] >= times[row] &&
            compare_rows(&(uint16_t){row - 1}, &(uint16_t){row}, batch->columns) > 0)
            return false;
    return true;
}

/* The order of the rows becomes the codes of the timestamps, and rearranges all other codes. */
static void sort_rows(struct batch *batch)
{
    size_t rows = batch->group.rows;
    uint16_t *order =
        memcpy(reallocate(NULL, rows, sizeof *order), codes_counting_up(), rows * sizeof *order);

    qsort_r(order, rows, sizeof *order, compare_rows, batch->columns);
    batch->columns[COLUMN_TS].codes = order;
    for (size_t i = COLUMN_TS + 1; i < batch->schema->columns.count; i++) {
        uint16_t *sorted = reallocate(NULL, rows, sizeof *sorted);

        for (size_t row = 0; row < rows; row++)
            sorted[row] = batch->columns[i].codes[order[row]];
        free(batch->columns[i].codes);
        batch->columns[i].codes = sorted;
    }
}

void batch_encode(struct batch *batch, struct chunk_encoder *encoder)
{
    size_t width = batch->schema->columns.count, rows = batch->group.rows;
    struct chunk *chunks = batch->group.chunks = allocate(width + 1, sizeof *chunks);
    char id[TRACE_COLUMN_DIGITS + 1];

    if (!is_in_order(batch))
        sort_rows(batch);
    for (size_t i = 0; i < width; i++)
        chunks[i] = chunk_encode(encoder, &batch->schema->columns.items[i],
                                 vector_of(&batch->columns[i]), rows, &batch->encoded);
    snprintf(id, sizeof id, "%016" PRIx64, batch->group.trace);
    uint64_t trace = cell_of_text(text_intern(&batch->texts, span_of_string(id)));

    chunks[width] =
        chunk_encode(encoder, &trace_column, (struct vector){codes_all_zero(), &trace, 1}, rows,
                     &batch->encoded);
}
