/* Writing column chunks. */
#include "table/chunk.h"

#include "table/delta.h"
#include "table/thrift.h"

enum { COMPRESSION_LEVEL = 1, SLOT_BITS_MAX = 16 };

struct chunk_encoder {
    ZSTD_CCtx *compressor;
    struct buffer page, compressed, levels;

    size_t distinct_count;
    uint64_t distinct[ROW_GROUP_MAX_ROWS];
    uint16_t slots[1 << SLOT_BITS_MAX]; /* a hash table of codes, plus one */
    uint16_t codes[ROW_GROUP_MAX_ROWS];
    uint64_t present[ROW_GROUP_MAX_ROWS];
};

struct chunk_encoder *chunk_encoder_new(bool compress)
{
    struct chunk_encoder *encoder = reallocate(NULL, 1, sizeof *encoder);

    encoder->page = encoder->compressed = encoder->levels = (struct buffer){0};
    encoder->compressor = compress ? allocated(ZSTD_createCCtx()) : NULL;
    if (compress) {
        ZSTD_CCtx_setParameter(encoder->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
        ZSTD_CCtx_setParameter(encoder->compressor, ZSTD_c_checksumFlag, 1);
    }
    return encoder;
}

void chunk_encoder_free(struct chunk_encoder *encoder)
{
    if (!encoder)
        return;
    ZSTD_freeCCtx(encoder->compressor);
    buffer_free(&encoder->page);
    buffer_free(&encoder->compressed);
    buffer_free(&encoder->levels);
    free(encoder);
}

static struct span compress_page(struct chunk_encoder *encoder)
{
    size_t bound = ZSTD_compressBound(encoder->page.size);

    if (!encoder->compressor)
        return buffer_span(&encoder->page);
    uint8_t *room = buffer_reserve(&encoder->compressed, bound);
    size_t size =
        ZSTD_compress2(encoder->compressor, room, bound, encoder->page.bytes, encoder->page.size);

    return span_of(allocated(ZSTD_isError(size) ? NULL : room), size); /* it only fails for memory */
}

/* Moves encoder->page to the output, behind a PageHeader. */
static void finish_page(struct chunk_encoder *encoder, enum parquet_page type, size_t value_count,
                        struct chunk *chunk, struct buffer *out)
{
    struct span stored = compress_page(encoder);
    struct thrift_out header = {.out = out};
    size_t start = out->size;

    thrift_put_i32(&header, 1, type);
    thrift_put_i32(&header, 2, (int32_t)encoder->page.size);
    thrift_put_i32(&header, 3, (int32_t)stored.size);
    struct thrift_out details = thrift_put_struct(&header, type == PAGE_DATA ? 5 : 7);

    thrift_put_i32(&details, 1, (int32_t)value_count);
    thrift_put_i32(&details, 2, type == PAGE_DATA ? chunk->encoding : ENCODING_PLAIN);
    if (type == PAGE_DATA) {
        thrift_put_i32(&details, 3, ENCODING_RLE);
        thrift_put_i32(&details, 4, ENCODING_RLE);
    }
    thrift_end(&details);
    thrift_end(&header);
    chunk->plain_size += out->size - start + encoder->page.size;
    put_span(out, stored);
    chunk->size += out->size - start;
    encoder->page.size = 0;
}

/* Moves encoder->levels, one byte each, into the page as runs. */
static void finish_levels(struct chunk_encoder *encoder)
{
    struct buffer *page = &encoder->page;
    const uint8_t *levels = encoder->levels.bytes;
    size_t start = page->size, count = encoder->levels.size;

    buffer_extend(page, 4);
    for (size_t first = 0, end; first < count; first = end) {
        const uint8_t *other = memchr(levels + first, !levels[first], count - first);

        end = other ? (size_t)(other - levels) : count;
        put_varint(page, (end - first) << 1);
        put_byte(page, levels[first]);
    }
    store_uint(page->bytes + start, page->size - start - 4, 4, ORDER_LITTLE);
    encoder->levels.size = 0;
}

static void encode_lists(struct chunk_encoder *encoder, const uint64_t *cells, size_t rows,
                         struct chunk *chunk)
{
    for (size_t row = 0; row < rows; row++) { /* repetition: 0 starts a row */
        put_byte(&encoder->levels, 0);
        put_repeated(&encoder->levels, 1, MAX(list_length(cell_text(cells[row])), 1) - 1);
    }
    chunk->encoding = ENCODING_PLAIN;
    chunk->value_count = encoder->levels.size;
    finish_levels(encoder);
    for (size_t row = 0; row < rows; row++) { /* definition: 0 is an empty list */
        size_t length = list_length(cell_text(cells[row]));

        put_repeated(&encoder->levels, length > 0, MAX(length, 1));
    }
    finish_levels(encoder);
    for (size_t row = 0; row < rows; row++)
        for (size_t i = 0; i < list_length(cell_text(cells[row])); i++)
            put_uint(&encoder->page, list_item(cell_text(cells[row]), i), 8, ORDER_LITTLE);
}

/* Leaves the cells that are not null in encoder->present, and their levels in encoder->levels. */
static size_t separate_nulls(struct chunk_encoder *encoder, const uint64_t *cells, size_t rows)
{
    uint8_t *levels = buffer_extend(&encoder->levels, rows);
    size_t count = 0;

    for (size_t row = 0; row < rows; row++) {
        bool present = cells[row] != CELL_NULL;

        encoder->present[count] = cells[row];
        levels[row] = present;
        count += present;
    }
    return count;
}

static bool all_equal(const uint64_t *cells, size_t count)
{
    return count < 2 || memcmp(cells, cells + 1, (count - 1) * sizeof *cells) == 0;
}

/* Fills `distinct` and `codes`, or gives up once there are more than `limit` distinct cells. */
static bool build_dictionary(struct chunk_encoder *encoder, const uint64_t *cells, size_t count,
                             size_t limit)
{
    if (all_equal(cells, count)) {
        encoder->distinct[0] = count ? cells[0] : 0;
        encoder->distinct_count = count > 0;
        return true;
    }
    unsigned bits = MIN(66 - __builtin_clzll(count), SLOT_BITS_MAX);
    size_t mask = ((size_t)1 << bits) - 1, distinct_count = 0;

    memset(encoder->slots, 0, sizeof *encoder->slots << bits);
    for (size_t i = 0; i < count; i++) {
        uint64_t cell = cells[i];
        size_t slot = hash_u64(cell) >> (64 - bits), code;

        while ((code = encoder->slots[slot]) && encoder->distinct[code - 1] != cell)
            slot = (slot + 1) & mask;
        if (!code) {
            if (distinct_count == limit)
                return false;
            encoder->distinct[distinct_count] = cell;
            encoder->slots[slot] = code = ++distinct_count;
        }
        encoder->codes[i] = code - 1;
    }
    encoder->distinct_count = distinct_count;
    return true;
}

static void put_dictionary(struct chunk_encoder *encoder, const struct column *column)
{
    bool is_text = column_holds_pointers(column);

    for (size_t i = 0; i < encoder->distinct_count; i++) {
        uint64_t cell = encoder->distinct[i];

        if (is_text) {
            put_uint(&encoder->page, cell_text(cell)->size, 4, ORDER_LITTLE);
            put_span(&encoder->page, text_span(cell_text(cell)));
        } else {
            put_uint(&encoder->page, cell, 8, ORDER_LITTLE);
        }
    }
}

/* One run of code 0, or else all codes as one "bit-packed" run of whole bytes. */
static void put_codes(struct chunk_encoder *encoder, size_t count)
{
    struct buffer *page = &encoder->page;
    const uint16_t *restrict codes = encoder->codes;
    size_t width_bytes = encoder->distinct_count > 256 ? 2 : 1, groups = (count + 7) / 8;

    put_byte(page, 8 * width_bytes);
    if (encoder->distinct_count == 1) {
        put_varint(page, count << 1);
        put_byte(page, 0);
        return;
    }
    put_varint(page, groups << 1 | 1);
    uint8_t *restrict packed = buffer_extend(page, count * width_bytes);

    if (width_bytes == 1)
        for (size_t i = 0; i < count; i++)
            packed[i] = codes[i];
    else
        for (size_t i = 0; i < count; i++)
            store_uint(packed + 2 * i, codes[i], 2, ORDER_LITTLE);
    put_repeated(page, 0, (8 * groups - count) * width_bytes);
}

static void find_range(const struct column *column, const uint64_t *cells, size_t count,
                       struct chunk *chunk)
{
    uint64_t flip = column->kind == CELL_INT ? UINT64_C(1) << 63 : 0; /* to compare as unsigned */
    uint64_t least = UINT64_MAX, greatest = 0;

    for (size_t i = 0; i < count; i++) {
        least = MIN(least, cells[i] ^ flip);
        greatest = MAX(greatest, cells[i] ^ flip);
    }
    chunk->has_range = count && !column_holds_pointers(column);
    chunk->least = least ^ flip;
    chunk->greatest = greatest ^ flip;
}

static void encode_scalars(struct chunk_encoder *encoder, const struct column *column,
                           const uint64_t *cells, size_t rows, struct chunk *chunk,
                           struct buffer *out)
{
    size_t count = column->optional ? separate_nulls(encoder, cells, rows) : rows;
    size_t limit = column->optional || column_holds_pointers(column) ? rows
                   : strcmp(column->path, "ts") == 0                 ? 1
                                                                     : rows / 2;

    cells = column->optional ? encoder->present : cells;
    chunk->value_count = rows;
    chunk->null_count = rows - count;
    if (!build_dictionary(encoder, cells, count, limit)) {
        chunk->encoding = ENCODING_DELTA;
        find_range(column, cells, count, chunk);
        delta_encode(cells, count, &encoder->page);
        return;
    }
    chunk->encoding = count ? ENCODING_DICTIONARY : ENCODING_PLAIN;
    if (count) {
        find_range(column, encoder->distinct, encoder->distinct_count, chunk);
        put_dictionary(encoder, column);
        finish_page(encoder, PAGE_DICTIONARY, encoder->distinct_count, chunk, out);
        chunk->dictionary_size = chunk->size;
    }
    if (column->optional)
        finish_levels(encoder);
    if (count)
        put_codes(encoder, count);
}

struct chunk chunk_encode(struct chunk_encoder *encoder, const struct column *column,
                          const uint64_t *cells, size_t rows, struct buffer *out)
{
    struct chunk chunk = {.offset = out->size};

    if (column->list)
        encode_lists(encoder, cells, rows, &chunk);
    else
        encode_scalars(encoder, column, cells, rows, &chunk, out);
    finish_page(encoder, PAGE_DATA, chunk.value_count, &chunk, out);
    return chunk;
}
