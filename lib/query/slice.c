#include "query/slice.h"

#include <stdio.h>

#include "base/clock.h"
#include "proto/trace_id.h"
#include "query/selector.h"

void slice_open(struct slice *slice, struct table_reader *reader, const struct trace_view *view,
                const struct table_source *source, const struct row_group *group, struct error *err)
{
    *slice =
        (struct slice){reader, view, source, group, codes_counting_up(), group->rows, .err = err};
    slice->vectors = allocate(source->schema->columns.count, sizeof *slice->vectors);
}

void slice_close(struct slice *slice)
{
    free(slice->vectors);
    vector_memory_clear(&slice->memory);
}

static struct series constant_text(struct slice *slice, const char *text)
{
    if (!text)
        return series_all_null();
    uint64_t *cell = slice_allocate(slice, 1, sizeof *cell);

    *cell = cell_of_text(text_new(&slice->memory.texts, span_of_string(text)));
    return (struct series){{codes_all_zero(), cell, 1}, VALUE_TEXT};
}

struct series slice_column(struct slice *slice, size_t index)
{
    const struct column *column = &slice->source->schema->columns.items[index];
    struct vector *vector = &slice->vectors[index];

    if (!slice->failed && !vector->codes)
        slice->failed = table_read_column(slice->reader, slice->source, slice->group, index,
                                          &slice->memory, vector, slice->err);
    if (slice->failed)
        return series_all_null();
    return (struct series){*vector, value_kind_of(column), column->list, column->optional};
}

static struct series wall_times(struct slice *slice)
{
    int64_t offset = view_wall_offset(slice->view);
    struct series series =
        offset == TIME_UNKNOWN ? series_all_null() : slice_column(slice, COLUMN_TS);

    if (!series.kind)
        return series;
    uint64_t *times = slice_allocate(slice, series.vector.cell_count, sizeof *times);

    for (size_t i = 0; i < series.vector.cell_count; i++)
        times[i] = series.vector.cells[i] + offset;
    series.vector.cells = times;
    series.kind = VALUE_TIME;
    return series;
}

struct series slice_series(struct slice *slice, const struct reference *reference)
{
    const struct trace *trace = slice->view->trace;
    char id[TRACE_ID_DIGITS + 1];
    int column;

    switch (reference->source) {
    case REFERENCE_STORED:
        column = schema_find(slice->source->schema, reference->path);
        return column < 0 ? series_all_null() : slice_column(slice, column);
    case REFERENCE_TIME:
        return wall_times(slice);
    case REFERENCE_TYPE:
        return constant_text(slice, slice->source->schema->type);
    case REFERENCE_HOST:
        return constant_text(slice, trace_host(trace));
    case REFERENCE_TRACE:
        snprintf(id, sizeof id, TRACE_ID_FORMAT, trace->id);
        return constant_text(slice, id);
    case REFERENCE_LABEL:
        return constant_text(slice, trace_label(trace, reference->path));
    }
    return series_all_null();
}

/* Neighbours that share a bucket share a code, so timestamps need few divisions and few codes. */
struct series slice_bucket(struct slice *slice, struct series series, int64_t width)
{
    if (!kind_is_integer(series.kind) || series.is_list)
        return series_all_null();
    const struct vector *from = &series.vector;
    uint64_t *starts = slice_allocate(slice, from->cell_count, sizeof *starts);
    uint16_t *recoded = slice_allocate(slice, from->cell_count, sizeof *recoded);
    size_t count = 0;

    for (size_t i = 0; i < from->cell_count; i++) {
        struct value value = series_value(&series, i);

        if (!count || !value.kind || value.bits - starts[count - 1] >= (uint64_t)width ||
            value.bits < starts[count - 1])
            starts[count++] = value.kind ? value_round_down(value, width) : CELL_NULL;
        recoded[i] = count - 1;
    }
    uint16_t *codes = recoded;

    if (from->codes != codes_counting_up()) {
        codes = slice_allocate(slice, slice->group->rows, sizeof *codes);
        for (size_t row = 0; row < slice->group->rows; row++)
            codes[row] = recoded[from->codes[row]];
    }
    series.vector = (struct vector){codes, starts, count};
    return series;
}
