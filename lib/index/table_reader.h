/* Reads table files: those in storage, and those that hold a live trace's tail in memory. */
#pragma once

#include "store/store.h"
#include "table/footer.h"

struct table_source {
    struct stored_file file; /* its id is 0 if it is in memory */
    struct buffer bytes;
    const struct schema *schema;
    struct footer footer;
    bool has_footer;
};

/* Owns the sources and schemas that it hands out. Start with {store}. */
struct table_reader {
    struct store *store;
    struct map schemas, stored_sources;
    ARRAY(struct table_source *) sources;
    ZSTD_DCtx *decompressor;
    struct {
        int64_t file;
        uint64_t offset;
        struct buffer bytes;
    } window;             /* what was read last */
    int64_t damaged_file; /* the id of the file that caused E_DAMAGED */
};

void table_reader_clear(struct table_reader *);

/* Takes the schema, and returns the reader's one copy of it. */
const struct schema *table_reader_keep_schema(struct table_reader *, struct schema *);

/* Within a snapshot. NULL if the catalog is failing. */
struct table_source *table_reader_stored(struct table_reader *, const struct stored_file *);

/* Takes the bytes. */
struct table_source *table_reader_in_memory(struct table_reader *, const struct schema *,
                                            struct buffer *bytes, size_t footer_offset);

/* Fills source->footer, the first time. */
int table_read_footer(struct table_reader *, struct table_source *, struct error *);

int table_read_column(struct table_reader *, const struct table_source *, const struct row_group *,
                      size_t column, struct vector_memory *, struct vector *, struct error *);
