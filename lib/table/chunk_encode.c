/* Writing column chunks. */
#include "table/chunk.h"

#include <xxhash.h>

#include "table/delta.h"
#include "table/thrift.h"

/* The items of lists are not coded, so it is left to zstd to find their repeats. */
enum { COMPRESSION_LEVEL = 1, LIST_COMPRESSION_LEVEL = 3 };

/* Most pages of a small row group are this small, and not worth the start of a compression. */
enum { TINY_PAGE_BYTES = 128 };

/* A list was made long before it is encoded, and has left the cache. */
enum { LISTS_AHEAD = 24 };

/* Parquet's repetition or definition levels, which are 0 or 1 here, as runs. */
struct levels {
    struct buffer runs;
    bool level; /* of the run that is not in there yet */
    size_t length;
};

/* Columns that go together, as a task's id and its name do, have the same codes and so one page. */
enum { REMEMBERED_PAGES = 12, REMEMBERED_PAGE_MAX_BYTES = 128 << 10 };

struct compressed_page {
    struct buffer plain, compressed;
};

struct chunk_encoder {
    ZSTD_CCtx *compressor;
    struct buffer page, compressed;
    struct levels repetition, definition;
    struct compressed_page recent[REMEMBERED_PAGES];
    size_t recent_count;

    uint64_t cells[ROW_GROUP_MAX_ROWS];
    uint16_t codes[ROW_GROUP_MAX_ROWS];
};

struct chunk_encoder *chunk_encoder_new(bool compress)
{
    struct chunk_encoder *encoder = reallocate(nullptr, 1, sizeof *encoder);

    memset(encoder, 0, offsetof(struct chunk_encoder, cells));
    encoder->compressor = compress ? allocated(ZSTD_createCCtx()) : nullptr;
    if (compress)
        ZSTD_CCtx_setParameter(encoder->compressor, ZSTD_c_checksumFlag, 1);
    return encoder;
}

void chunk_encoder_free(struct chunk_encoder *encoder)
{
    if (!encoder)
        return;
    ZSTD_freeCCtx(encoder->compressor);
    buffer_free(&encoder->page);
    buffer_free(&encoder->compressed);
    for (size_t i = 0; i < REMEMBERED_PAGES; i++) {
        buffer_free(&encoder->recent[i].plain);
        buffer_free(&encoder->recent[i].compressed);
    }
    buffer_free(&encoder->repetition.runs);
    buffer_free(&encoder->definition.runs);
    free(encoder);
}

/* A zstd frame of one raw block, with its size in a byte and a checksum: RFC 8878, 3.1.1. */
static struct span frame_as_it_is(struct span page, struct buffer *out)
{
    enum { SINGLE_SEGMENT = 1 << 5, HAS_CHECKSUM = 1 << 2, LAST_RAW_BLOCK = 1 };

    out->size = 0;
    put_uint(out, ZSTD_MAGICNUMBER, 4, ORDER_LITTLE);
    put_byte(out, SINGLE_SEGMENT | HAS_CHECKSUM);
    put_byte(out, page.size);
    put_uint(out, page.size << 3 | LAST_RAW_BLOCK, 3, ORDER_LITTLE);
    put_span(out, page);
    put_uint(out, XXH64(page.bytes, page.size, 0), 4, ORDER_LITTLE);
    return buffer_span(out);
}

static struct span compress(ZSTD_CCtx *compressor, struct span page, struct buffer *out)
{
    size_t bound = ZSTD_compressBound(page.size);

    out->size = 0;
    size_t size =
        ZSTD_compress2(compressor, buffer_reserve(out, bound), bound, page.bytes, page.size);

    out = allocated(ZSTD_isError(size) ? nullptr : out); /* it only fails for memory */
    out->size = size;
    return buffer_span(out);
}

static struct span compress_page(struct chunk_encoder *encoder)
{
    struct span page = buffer_span(&encoder->page);

    if (!encoder->compressor)
        return page;
    if (page.size <= TINY_PAGE_BYTES)
        return frame_as_it_is(page, &encoder->compressed);
    if (page.size > REMEMBERED_PAGE_MAX_BYTES)
        return compress(encoder->compressor, page, &encoder->compressed);
    for (size_t i = 0; i < REMEMBERED_PAGES; i++)
        if (span_equal(buffer_span(&encoder->recent[i].plain), page))
            return buffer_span(&encoder->recent[i].compressed);
    struct compressed_page *oldest = &encoder->recent[encoder->recent_count++ % REMEMBERED_PAGES];

    oldest->plain.size = 0;
    put_span(&oldest->plain, page);
    return compress(encoder->compressor, page, &oldest->compressed);
}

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

static inline void end_run(struct levels *levels)
{
    if (levels->length) {
        put_varint(&levels->runs, levels->length << 1);
        put_byte(&levels->runs, levels->level);
    }
    levels->length = 0;
}

static inline void add_levels(struct levels *levels, bool level, size_t count)
{
    if (!count)
        return;
    if (level != levels->level)
        end_run(levels);
    levels->level = level;
    levels->length += count;
}

static void move_levels(struct levels *levels, struct buffer *page)
{
    end_run(levels);
    put_uint(page, levels->runs.size, 4, ORDER_LITTLE);
    put_span(page, buffer_span(&levels->runs));
    levels->runs.size = 0;
}

static inline const struct text *list_in(const uint64_t *cells, size_t row, size_t rows)
{
    __builtin_prefetch(cell_text(cells[MIN(row + LISTS_AHEAD, rows - 1)]));
    return cell_text(cells[row]);
}

static void encode_lists(struct chunk_encoder *encoder, const uint64_t *cells, size_t rows,
                         struct chunk *chunk)
{
    chunk->encoding = ENCODING_PLAIN;
    chunk->value_count = 0;
    for (size_t row = 0; row < rows; row++) {
        size_t length = list_length(list_in(cells, row, rows)), entries = MAX(length, 1);

        add_levels(&encoder->repetition, 0, 1); /* which starts a row */
        add_levels(&encoder->repetition, 1, entries - 1);
        add_levels(&encoder->definition, length > 0, entries);
        chunk->value_count += entries;
    }
    move_levels(&encoder->repetition, &encoder->page);
    move_levels(&encoder->definition, &encoder->page);
    for (size_t row = 0; row < rows; row++) {
        const struct text *list = list_in(cells, row, rows);
        size_t length = list_length(list);
        uint8_t *items = buffer_extend(&encoder->page, 8 * length);

        for (size_t i = 0; i < length; i++)
            store_uint(items + 8 * i, list_item(list, i), 8, ORDER_LITTLE);
    }
}

/* Notes which rows are defined, and takes the nulls out of the vector. Returns what is left. */
static size_t separate_nulls(struct chunk_encoder *encoder, struct vector *vector, size_t rows)
{
    size_t null_code = 0, count = 0;

    while (null_code < vector->cell_count && vector->cells[null_code] != CELL_NULL)
        null_code++;
    if (null_code == vector->cell_count || vector->cell_count == 1) {
        add_levels(&encoder->definition, null_code > 0, rows);
        return null_code ? rows : 0;
    }
    for (size_t row = 0; row < rows; row++) {
        uint16_t code = vector->codes[row];

        encoder->codes[count] = code - (code > null_code);
        count += code != null_code;
        add_levels(&encoder->definition, code != null_code, 1);
    }
    for (size_t code = 0; code + 1 < vector->cell_count; code++)
        encoder->cells[code] = vector->cells[code + (code >= null_code)];
    *vector = (struct vector){encoder->codes, encoder->cells, vector->cell_count - 1};
    return count;
}

static void put_dictionary(struct buffer *page, const struct column *column, struct vector vector)
{
    bool is_text = column_holds_pointers(column);

    for (const uint64_t *cell = vector.cells; cell < vector.cells + vector.cell_count; cell++) {
        if (is_text) {
            put_uint(page, cell_text(*cell)->size, 4, ORDER_LITTLE);
            put_span(page, text_span(cell_text(*cell)));
        } else {
            put_uint(page, *cell, 8, ORDER_LITTLE);
        }
    }
}

/* One run of code 0, or else all codes as one "bit-packed" run of whole bytes. */
static void put_codes(struct buffer *page, struct vector vector, size_t count)
{
    const uint16_t *restrict codes = vector.codes;
    size_t width_bytes = vector.cell_count > 256 ? 2 : 1, groups = (count + 7) / 8;

    put_byte(page, 8 * width_bytes);
    if (vector.cell_count == 1) {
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
    chunk->has_range = count && column->kind < CELL_REAL && !column->list;
    chunk->least = least ^ flip;
    chunk->greatest = greatest ^ flip;
}

static void encode_coded(struct chunk_encoder *encoder, const struct column *column,
                         struct vector vector, size_t rows, struct chunk *chunk, struct buffer *out)
{
    size_t count = column->optional ? separate_nulls(encoder, &vector, rows) : rows;

    chunk->null_count = rows - count;
    chunk->encoding = count ? ENCODING_DICTIONARY : ENCODING_PLAIN;
    if (count) {
        find_range(column, vector.cells, vector.cell_count, chunk);
        put_dictionary(&encoder->page, column, vector);
        finish_page(encoder, PAGE_DICTIONARY, vector.cell_count, chunk, out);
        chunk->dictionary_size = chunk->size;
    }
    if (column->optional)
        move_levels(&encoder->definition, &encoder->page);
    if (count)
        put_codes(&encoder->page, vector, count);
}

static const uint64_t *cell_for_each_row(struct chunk_encoder *encoder, struct vector vector,
                                         size_t rows)
{
    if (vector.codes == codes_counting_up())
        return vector.cells;
    for (size_t row = 0; row < rows; row++)
        encoder->cells[row] = vector.cells[vector.codes[row]];
    return encoder->cells;
}

size_t chunk_dictionary_limit(const struct column *column, size_t rows)
{
    return column->optional || column->kind >= CELL_REAL ? rows : rows / 2;
}

struct chunk chunk_encode(struct chunk_encoder *encoder, const struct column *column,
                          struct vector vector, size_t rows, struct buffer *out)
{
    struct chunk chunk = {.offset = out->size, .value_count = rows};

    if (encoder->compressor)
        ZSTD_CCtx_setParameter(encoder->compressor, ZSTD_c_compressionLevel,
                               column->list ? LIST_COMPRESSION_LEVEL : COMPRESSION_LEVEL);
    if (column->list) {
        encode_lists(encoder, cell_for_each_row(encoder, vector, rows), rows, &chunk);
    } else if (vector.cell_count <= chunk_dictionary_limit(column, rows)) {
        encode_coded(encoder, column, vector, rows, &chunk, out);
    } else {
        chunk.encoding = ENCODING_DELTA;
        find_range(column, vector.cells, vector.cell_count, &chunk);
        delta_encode(cell_for_each_row(encoder, vector, rows), rows, &encoder->page);
    }
    finish_page(encoder, PAGE_DATA, chunk.value_count, &chunk, out);
    return chunk;
}
