#include "table/batch.h"

#include "testing.h"

static const size_t sizes[] = {1, 2, 8, 33, 129, 257, 1000, ROW_GROUP_MAX_ROWS};
static uint64_t cells[ROW_GROUP_MAX_ROWS];

/* Returns false if the pages were refused. If they were not, they must give the cells. */
static bool decodes_alike(struct span pages, const struct column *column, size_t rows,
                          bool is_compressed)
{
    ZSTD_DCtx *decompressor = is_compressed ? ZSTD_createDCtx() : nullptr;
    struct vector_memory memory = {};
    struct vector vector;
    struct error err;
    bool is_decoded = chunk_decode(pages, column, rows, decompressor, &memory, &vector, &err) == 0;

    for (size_t row = 0; row < rows && is_decoded; row++) {
        uint64_t cell = vector.cells[vector.codes[row]];

        assert_true(vector.codes[row] < vector.cell_count);
        if (column_holds_pointers(column) && cells[row] != CELL_NULL)
            assert_true(span_equal(text_span(cell_text(cell)), text_span(cell_text(cells[row]))));
        else
            assert_int_equal(cell, cells[row]);
    }
    vector_memory_clear(&memory);
    ZSTD_freeDCtx(decompressor);
    return is_decoded;
}

/* The pages of the cells, as the last column of a batch whose rows came in reverse. */
static struct buffer encode(const struct column *column, size_t rows, bool compress)
{
    struct chunk_encoder *encoder = chunk_encoder_new(compress);
    struct schema *schema = schema_new("test", span_of("", 0));
    size_t index = schema_add(schema, nullptr, "x", *column);
    struct batch *batch = batch_new(schema, 0, nullptr);
    struct buffer pages = {};

    for (size_t row = rows; row--;)
        batch_add_rows(batch, (uint64_t[]){row / 4, row / 2, row, cells[row]}, 1);
    batch_encode(batch, encoder);
    put_bytes(&pages, batch->encoded.bytes + batch->group.chunks[index].offset,
              batch->group.chunks[index].size);
    batch_free(batch);
    schema_free(schema);
    chunk_encoder_free(encoder);
    return pages;
}

static void assert_round_trip(struct column column)
{
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct buffer pages = encode(&column, sizes[i], i % 2);

        assert_true(decodes_alike(buffer_span(&pages), &column, sizes[i], i % 2));
        buffer_free(&pages);
    }
}

static void integers_of_every_width_come_back(void **state)
{
    uint64_t seed = 1;

    for (int bits = 0; bits <= 64; bits++) {
        for (size_t row = 0; row < COUNT_OF(cells); row++)
            cells[row] = (bits ? next_random(&seed) >> (64 - bits) : 0) - 3;
        assert_round_trip((struct column){"x", CELL_UINT});
    }
}

static void nulls_come_back_at_any_density(void **state)
{
    uint64_t seed = 2;

    for (uint64_t tenths = 0; tenths <= 10; tenths++) {
        for (size_t row = 0; row < COUNT_OF(cells); row++)
            cells[row] = next_random(&seed) % 10 < tenths ? CELL_NULL : tenths % 2 ? 7 : row;
        assert_round_trip((struct column){"x", CELL_INT, .optional = true});
    }
}

static void fill_with_lists(struct text_pool *pool)
{
    uint64_t seed = 3;

    for (size_t row = 0; row < COUNT_OF(cells); row++) {
        uint64_t items[] = {row % 500, UINT64_MAX, 0};

        cells[row] = cell_of_text(text_intern(pool, span_of(items, 8 * (next_random(&seed) % 4))));
    }
}

static void texts_and_lists_come_back(void **state)
{
    struct text_pool pool = {};

    fill_with_lists(&pool);
    assert_round_trip((struct column){"x", CELL_UINT, .list = true});
    assert_round_trip((struct column){"x", CELL_TEXT});
    text_pool_clear(&pool);
}

static void flipped_bit_never_gives_other_values(void **state)
{
    static const struct column columns[] = {{"x", CELL_INT},
                                            {"x", CELL_INT, .optional = true},
                                            {"x", CELL_TEXT},
                                            {"x", CELL_INT, .list = true}};
    struct text_pool pool = {};

    fill_with_lists(&pool);
    for (const struct column *column = columns; column < columns + COUNT_OF(columns); column++) {
        struct buffer pages = encode(column, 40, true);
        size_t refused = 0;

        for (size_t bit = 0; bit < 8 * pages.size; bit++) {
            pages.bytes[bit / 8] ^= 1 << bit % 8;
            refused += !decodes_alike(buffer_span(&pages), column, 40, true);
            pages.bytes[bit / 8] ^= 1 << bit % 8;
        }
        assert_true(refused > 4 * pages.size);
        buffer_free(&pages);
    }
    text_pool_clear(&pool);
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_of_every_width_come_back),
        cmocka_unit_test(nulls_come_back_at_any_density),
        cmocka_unit_test(texts_and_lists_come_back),
        cmocka_unit_test(flipped_bit_never_gives_other_values),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
