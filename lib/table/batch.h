/*
 * A row group on its way. Rows become dictionary codes a few at a time, while they are still in the
 * decoder's cache, so that what waits, and what another core then encodes, is a quarter of their
 * size.
 */
#pragma once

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

/* There must be room for them within ROW_GROUP_MAX_ROWS. */
void batch_add_rows(struct batch *, const uint64_t *rows, size_t count);

size_t batch_size_bytes(const struct batch *);

/* Sorts and encodes the rows, of which there is at least one. */
void batch_encode(struct batch *, struct chunk_encoder *);
