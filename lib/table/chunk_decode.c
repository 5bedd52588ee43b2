/* Reading column chunks. Whatever the encoder would not have written counts as damage. */
#include "table/chunk.h"

#include <pthread.h>

#include "table/delta.h"
#include "table/thrift.h"

enum { PAGE_MAX_BYTES = 1 << 30 };

static uint16_t all_zero[ROW_GROUP_MAX_ROWS], counting_up[ROW_GROUP_MAX_ROWS];

const uint16_t *codes_all_zero()
{
    return all_zero;
}

static void count_up()
{
    for (size_t i = 0; i < ROW_GROUP_MAX_ROWS; i++)
        counting_up[i] = i;
}

const uint16_t *codes_counting_up()
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, count_up);
    return counting_up;
}

/* Small vectors share a block, since another thread frees them, and each call takes a lock. */
void *vector_memory_allocate(struct vector_memory *memory, size_t count, size_t item_size)
{
#ifndef __SANITIZE_ADDRESS__ /* which could not see the bounds within a block */
    if (count <= KIB / item_size)
        return arena_allocate(&memory->arena, count * item_size + 1);
#endif
    return *array_push(&memory->blocks) = reallocate(nullptr, count, item_size);
}

void vector_memory_clear(struct vector_memory *memory)
{
    array_each (block, &memory->blocks)
        free(*block);
    free(memory->blocks.items);
    arena_clear(&memory->arena);
    *memory = (struct vector_memory){};
}

struct decoding {
    const struct column *column;
    size_t rows;
    ZSTD_DCtx *decompressor;
    struct vector_memory *memory;
    struct reader pages;
    struct buffer plain, levels;
    size_t levels_set; /* how many of them are 1 */

    /* The current page. */
    enum parquet_page type;
    enum parquet_encoding encoding;
    size_t value_count;
    struct reader r;
};

static void read_page_details(struct decoding *d)
{
    for (struct thrift_in field = {.r = &d->pages}; thrift_next(&field);) {
        int64_t value = read_zigzag(&d->pages);

        if (field.id == 1)
            d->value_count = (uint32_t)value;
        else if (field.id == 2)
            d->encoding = value;
    }
}

static void next_page(struct decoding *d)
{
    uint64_t plain_size = 0, stored_size = 0;

    for (struct thrift_in field = {.r = &d->pages}; thrift_next(&field);) {
        if (field.id == 1)
            d->type = read_zigzag(&d->pages);
        else if (field.id == 2)
            plain_size = read_zigzag(&d->pages);
        else if (field.id == 3)
            stored_size = read_zigzag(&d->pages);
        else
            read_page_details(d);
    }
    struct span page = read_span(&d->pages, stored_size);

    if (d->decompressor && plain_size != ZSTD_getFrameContentSize(page.bytes, page.size)) {
        reader_fail(&d->pages); /* before a damaged size costs memory */
    } else if (d->decompressor && plain_size <= PAGE_MAX_BYTES) {
        uint8_t *room = buffer_reserve(&d->plain, plain_size);

        page = span_of(
            room, ZSTD_decompressDCtx(d->decompressor, room, plain_size, page.bytes, page.size));
    }
    d->r = reader_over(page, ORDER_LITTLE);
    if (d->pages.overrun || page.size != plain_size || plain_size > PAGE_MAX_BYTES)
        reader_fail(&d->r);
}

/* Appends value_count levels to d->levels. */
static void read_levels(struct decoding *d)
{
    struct reader runs = reader_over(read_span(&d->r, read_u32(&d->r)), ORDER_LITTLE);
    size_t left = d->value_count;

    while (runs.left) {
        uint64_t length = read_varint(&runs) >> 1;
        bool is_set = read_u8(&runs);

        if (length > left)
            reader_fail(&runs);
        else
            put_repeated(&d->levels, is_set, length);
        d->levels_set += is_set && length <= left ? length : 0;
        left -= length;
    }
    if (left || runs.overrun)
        reader_fail(&d->r);
}

static void decode_lists(struct decoding *d, uint64_t *cells)
{
    struct buffer items = {};
    size_t row = 0;

    read_levels(d);
    read_levels(d);
    for (size_t i = 0; i < d->value_count && !d->r.overrun; i++) {
        const uint8_t *continues = d->levels.bytes, *defined = continues + d->value_count;

        if (defined[i])
            put_uint(&items, read_u64(&d->r), 8, ORDER_NATIVE);
        if (i + 1 < d->value_count && continues[i + 1])
            continue;
        if (row < d->rows)
            cells[row] = cell_of_text(text_new(&d->memory->arena, buffer_span(&items)));
        row++;
        items.size = 0;
    }
    if (row != d->rows)
        reader_fail(&d->r);
    buffer_free(&items);
}

/* Reads the dictionary page, if that is the current one. An optional column's ends with a null. */
static void decode_dictionary(struct decoding *d, struct vector *vector)
{
    size_t count = d->type == PAGE_DICTIONARY ? MIN(d->value_count, d->rows) : 0;
    uint64_t *cells = vector_memory_allocate(d->memory, count + 1, sizeof *cells);

    if (column_holds_pointers(d->column))
        for (size_t i = 0; i < count; i++)
            cells[i] = cell_of_text(text_new(&d->memory->arena, read_span(&d->r, read_u32(&d->r))));
    else
        for (size_t i = 0; i < count; i++)
            cells[i] = read_u64(&d->r);
    cells[count] = CELL_NULL;
    vector->cells = cells;
    vector->cell_count = count;
    if (d->type == PAGE_DICTIONARY && !d->r.overrun && !d->r.left)
        next_page(d);
}

/* Returns room for all rows with the first `count` codes in it, or NULL if those are all zero. */
static uint16_t *decode_codes(struct decoding *d, size_t count, size_t cell_count)
{
    size_t width_bytes = read_u8(&d->r) == 16 ? 2 : 1;
    bool is_one_run = !(read_varint(&d->r) & 1);
    const uint8_t *restrict packed = read_span(&d->r, is_one_run ? 1 : count * width_bytes).bytes;
    uint16_t greatest = 0;

    if (!cell_count)
        reader_fail(&d->r);
    if (is_one_run || d->r.overrun)
        return nullptr;
    uint16_t *restrict codes = vector_memory_allocate(d->memory, d->rows, sizeof *codes);

    if (width_bytes == 1)
        for (size_t i = 0; i < count; i++)
            codes[i] = packed[i];
    else
        for (size_t i = 0; i < count; i++)
            codes[i] = load_uint(packed + 2 * i, 2, ORDER_LITTLE);
    for (size_t i = 0; i < count; i++)
        greatest = MAX(greatest, codes[i]);
    if (greatest >= cell_count)
        reader_fail(&d->r);
    return codes;
}

static void decode_coded(struct decoding *d, struct vector *vector)
{
    size_t present = d->rows;

    if (d->column->optional) {
        read_levels(d);
        present = d->levels_set;
    }
    uint16_t *codes = present ? decode_codes(d, present, vector->cell_count) : nullptr;

    vector->codes = codes ? codes : codes_all_zero();
    if (present == d->rows || d->r.overrun)
        return;
    uint16_t *spread = vector_memory_allocate(d->memory, d->rows, sizeof *spread);

    for (size_t row = 0, next = 0; row < d->rows; row++)
        spread[row] = d->levels.bytes[row] ? vector->codes[next++] : vector->cell_count;
    vector->codes = spread;
    vector->cell_count++;
}

static void decode_pages(struct decoding *d, struct vector *vector)
{
    next_page(d);
    bool is_delta = d->encoding == ENCODING_DELTA && !column_holds_pointers(d->column);

    if (d->column->list || is_delta) {
        uint64_t *cells = vector_memory_allocate(d->memory, d->rows, sizeof *cells);

        *vector = (struct vector){codes_counting_up(), cells, d->rows};
        if (is_delta)
            delta_decode(&d->r, cells, d->rows);
        else
            decode_lists(d, cells);
        return;
    }
    decode_dictionary(d, vector);
    if (d->type != PAGE_DATA || d->value_count != d->rows)
        reader_fail(&d->r);
    else
        decode_coded(d, vector);
}

int chunk_decode(struct span pages, const struct column *column, size_t rows,
                 ZSTD_DCtx *decompressor, struct vector_memory *memory, struct vector *vector,
                 struct error *err)
{
    struct decoding d = {.column = column,
                         .rows = rows,
                         .decompressor = decompressor,
                         .memory = memory,
                         .pages = reader_over(pages, ORDER_LITTLE)};

    decode_pages(&d, vector);
    buffer_free(&d.plain);
    buffer_free(&d.levels);
    if (d.r.overrun || d.pages.left)
        return fail(err, E_DAMAGED, "column %s has a damaged page", column->path);
    return 0;
}
