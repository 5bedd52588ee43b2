/*
 * A row group on its way. Columns with few values become codes a few rows at a time, while those
 * are still in the decoder's cache. The others wait, and are coded one by one by whichever core
 * encodes the batch.
 */
#pragma once

#include "table/dictionary.h"
#include "table/footer.h"

struct batch {
    const struct schema *schema;
    struct batch_column *columns;
    size_t capacity_rows;
    struct text_pool texts;
    struct row_group group; /* the offsets of its chunks are within `encoded` */
    struct buffer encoded;
    void *owner;
};

struct batch *batch_new(const struct schema *, size_t expected_rows, void *owner);
void batch_free(struct batch *);

/* Up to STRIP_MAX_ROWS, for which there must be room within ROW_GROUP_MAX_ROWS. */
void batch_add_rows(struct batch *, const uint64_t *rows, size_t count);

size_t batch_size_bytes(const struct batch *);

/* Sorts and encodes the rows, of which there is at least one. */
void batch_encode(struct batch *, struct chunk_encoder *);
