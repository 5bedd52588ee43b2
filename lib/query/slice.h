/* One row group under examination. Its columns are decoded as they are asked for. */
#pragma once

#include "proto/trace_id.h"
#include "query/reference.h"
#include "query/snapshot.h"
#include "query/value.h"

struct slice {
    struct table_reader *reader;
    const struct trace_view *view;
    const struct table_source *source;
    const struct row_group *group;

    /* The rows that are selected, rising. */
    const uint16_t *rows;
    size_t row_count;

    struct vector *vectors;
    struct vector_memory memory;

    /* A column that cannot be read is all null, and leaves its error here. */
    struct error *err;
    bool failed;
};

/* Selects all rows. */
void slice_open(struct slice *, struct table_reader *, const struct trace_view *,
                const struct table_source *, const struct row_group *, struct error *);
void slice_close(struct slice *);

struct series slice_column(struct slice *, size_t index);

/* The first row from `low` that is at or after a time, or else `high`. */
size_t slice_find_time(struct slice *, int64_t ts, size_t low, size_t high);

/* What such a column holds for a trace's events of one type, or NULL. It may be in `room`. */
const char *constant_text_of(const struct reference *, const struct trace_view *,
                             const struct schema *, char room[static TRACE_ID_DIGITS + 1]);

/* All null where the slice's type has no such column. */
struct series slice_series(struct slice *, const struct reference *);

/* Each integer rounded down to a multiple of `width`. */
struct series slice_bucket(struct slice *, const struct reference *, int64_t width);

/* The same for ts plus an offset, as values of this kind. */
struct series slice_bucket_shifted(struct slice *, enum value_kind, int64_t offset, int64_t width);

/* The codes of the selected rows, of which there is at least one. */
const uint16_t *slice_codes(struct slice *, const struct vector *);

/* A series of just these rows, of which there is at least one. */
struct series series_copy_rows(struct series, const uint16_t *rows, size_t count,
                               struct vector_memory *);

/* Frees all but such copies, whose rows become the selected ones. No column can be read afterwards.
 */
void slice_shrink(struct slice *, struct vector_memory copies, size_t row_count);

/* Memory that lasts as long as the slice. */
static inline void *slice_allocate(struct slice *slice, size_t count, size_t item_size)
{
    return vector_memory_allocate(&slice->memory, count, item_size);
}
