/*
 * Column chunks: one column of one row group, as Parquet pages.
 *
 * A chunk has one data page, after a dictionary page unless its values are mostly distinct.
 * Dictionary codes are 8 or 16 bits wide, which zstd compresses better than tightly packed bits and
 * which queries use as they are.
 */
#pragma once

#include <zstd.h>

#include "table/schema.h"

/* Small enough for every code, and one for null, to fit 16 bits. */
enum { ROW_GROUP_MAX_ROWS = 32768 };

/* Numbers from parquet.thrift. */
enum parquet_encoding {
    ENCODING_PLAIN,
    ENCODING_RLE = 3,
    ENCODING_DELTA = 5,
    ENCODING_DICTIONARY = 8
};
enum parquet_page { PAGE_DATA, PAGE_DICTIONARY = 2 };

struct chunk {
    uint64_t offset;
    uint64_t size, plain_size;
    uint64_t dictionary_size; /* of that page, as stored */
    uint64_t value_count, null_count;
    enum parquet_encoding encoding;
    bool has_range;
    uint64_t least, greatest;
};

/* A chunk in memory: the cell of row i is cells[codes[i]]. */
struct vector {
    const uint16_t *codes;
    const uint64_t *cells;
    size_t cell_count;
};

/* The codes of a vector with one cell, and of a vector with one cell for each row. */
const uint16_t *codes_all_zero();
const uint16_t *codes_counting_up();

struct chunk_encoder;

struct chunk_encoder *chunk_encoder_new(bool compress);
void chunk_encoder_free(struct chunk_encoder *);

/* With more distinct cells than this, the column is stored without a dictionary. */
size_t chunk_dictionary_limit(const struct column *, size_t rows);

/*
 * Appends the pages of 1 to ROW_GROUP_MAX_ROWS rows. The chunk's offset is within `out`. Every cell
 * must occur, and CELL_NULL at most once.
 */
struct chunk chunk_encode(struct chunk_encoder *, const struct column *, struct vector, size_t rows,
                          struct buffer *out);

/* Memory that vectors point into. All zeros is an empty one. */
struct vector_memory {
    ARRAY(void *) blocks;
    struct arena arena;
};

void *vector_memory_allocate(struct vector_memory *, size_t count, size_t item_size);
void vector_memory_clear(struct vector_memory *);

/* Decodes what chunk_encode() wrote. The decompressor is NULL if the pages are not compressed. */
int chunk_decode(struct span pages, const struct column *, size_t rows, ZSTD_DCtx *,
                 struct vector_memory *, struct vector *, struct error *);
