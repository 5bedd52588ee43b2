/* A row group on its way: rows in blocks, and then its encoded chunks. */
#pragma once

#include "table/footer.h"
#include "table/row_blocks.h"

struct batch {
    const struct schema *schema;
    ARRAY(uint64_t *) blocks; /* all but the last have as many rows as fit */
    struct text_pool texts;
    struct row_group group; /* the offsets of its chunks are within `encoded` */
    struct buffer encoded;
    void *owner;
};

/* What one thread needs to encode batches. Start with {compress}. */
struct batch_encoder {
    bool compress;
    struct chunk_encoder *chunks;
    struct buffer columns;
};

/* Sorts and encodes group.rows rows. */
void batch_encode(struct batch *, struct batch_encoder *);
void batch_free(struct batch *, struct row_blocks *);
void batch_encoder_clear(struct batch_encoder *);
