#include "query/slice.h"

#include <stdio.h>

#include "base/clock.h"
#include "query/selector.h"

enum { ROWS_FOR_A_SEARCH = 16 };

void slice_open(struct slice *slice, struct table_reader *reader, const struct trace_view *view,
                const struct table_source *source, const struct row_group *group, struct error *err)
{
    *slice =
        (struct slice){reader, view, source, group, codes_counting_up(), group->rows, .err = err};
    slice->vectors = arena_allocate(&slice->memory.arena,
                                    source->schema->columns.count * sizeof *slice->vectors);
}

void slice_close(struct slice *slice)
{
    vector_memory_clear(&slice->memory);
}

static struct series constant_text(struct slice *slice, const char *text)
{
    if (!text)
        return series_all_null();
    uint64_t *cell = slice_allocate(slice, 1, sizeof *cell);

    *cell = cell_of_text(text_new(&slice->memory.arena, span_of_string(text)));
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

size_t slice_find_time(struct slice *slice, int64_t ts, size_t low, size_t high)
{
    struct series times = slice_column(slice, COLUMN_TS);

    while (low < high) {
        size_t middle = (low + high) / 2;

        if ((int64_t)series_at(&times, middle).bits < ts)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct series shifted_times(struct slice *slice, enum value_kind kind, int64_t offset)
{
    struct series series = slice_column(slice, COLUMN_TS);

    if (!series.kind)
        return series;
    uint64_t *times = slice_allocate(slice, series.vector.cell_count, sizeof *times);

    for (size_t i = 0; i < series.vector.cell_count; i++)
        times[i] = series.vector.cells[i] + offset;
    series.vector.cells = times;
    series.kind = kind;
    return series;
}

const char *constant_text_of(const struct reference *reference, const struct trace_view *view,
                             const struct schema *schema, char room[static TRACE_ID_DIGITS + 1])
{
    switch (reference->source) {
    case REFERENCE_TYPE:
        return schema->type;
    case REFERENCE_HOST:
        return trace_host(view->trace);
    case REFERENCE_LABEL:
        return trace_label(view->trace, reference->path);
    default:
        snprintf(room, TRACE_ID_DIGITS + 1, TRACE_ID_FORMAT, view->trace->id);
        return room;
    }
}

struct series slice_series(struct slice *slice, const struct reference *reference)
{
    const struct schema *schema = slice->source->schema;
    char room[TRACE_ID_DIGITS + 1];

    if (reference_is_constant(reference))
        return constant_text(slice, constant_text_of(reference, slice->view, schema, room));
    if (reference->source == REFERENCE_TIME)
        return view_wall_offset(slice->view) == TIME_UNKNOWN
                   ? series_all_null()
                   : shifted_times(slice, VALUE_TIME, view_wall_offset(slice->view));
    int column = schema_find(schema, reference->path);

    return column < 0 ? series_all_null() : slice_column(slice, column);
}

/* Neighbours that share a bucket share a code, so there are few divisions and few codes. */
static struct series bucket_values(struct slice *slice, struct series series, int64_t width)
{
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

/* Rows are in time order, so each bucket is a stretch of them. Within one, ts is not even read. */
static struct series bucket_times(struct slice *slice, struct value first, int64_t last_ts,
                                  int64_t offset, int64_t width)
{
    size_t rows = slice->group->rows, count = 0;
    uint64_t span = (uint64_t)last_ts + offset - value_round_down(first, width);
    uint64_t *starts = slice_allocate(slice, span / width + 1, sizeof *starts);
    uint16_t *codes = slice_allocate(slice, rows, sizeof *codes);

    for (size_t row = 0, end; row < rows; row = end, count++) {
        starts[count] = value_round_down(first, width) + count * width;
        end = count == span / width
                  ? rows
                  : slice_find_time(slice, (int64_t)(starts[count] + width - offset), row, rows);
        for (size_t i = row; i < end; i++)
            codes[i] = count;
    }
    return (struct series){{codes, starts, count}, first.kind};
}

struct series slice_bucket_shifted(struct slice *slice, enum value_kind kind, int64_t offset,
                                   int64_t width)
{
    int64_t first_ts = row_group_first_ts(slice->group), last_ts = row_group_last_ts(slice->group);

    if (((uint64_t)last_ts - first_ts) / width < howmany(slice->group->rows, ROWS_FOR_A_SEARCH))
        return bucket_times(slice, (struct value){kind, false, (uint64_t)first_ts + offset},
                            last_ts, offset, width);
    struct series times = shifted_times(slice, kind, offset);

    return times.kind ? bucket_values(slice, times, width) : times;
}

struct series slice_bucket(struct slice *slice, const struct reference *column, int64_t width)
{
    int64_t wall_offset = view_wall_offset(slice->view);

    if (reference_is_ts(column))
        return slice_bucket_shifted(slice, VALUE_INT, 0, width);
    if (column->source == REFERENCE_TIME && wall_offset != TIME_UNKNOWN)
        return slice_bucket_shifted(slice, VALUE_TIME, wall_offset, width);
    struct series series = slice_series(slice, column);

    return kind_is_integer(series.kind) && !series.is_list ? bucket_values(slice, series, width)
                                                           : series_all_null();
}

const uint16_t *slice_codes(struct slice *slice, const struct vector *vector)
{
    const uint16_t *restrict rows = slice->rows, *restrict all = vector->codes;
    size_t count = slice->row_count;

    if ((size_t)(rows[count - 1] - rows[0]) == count - 1)
        return all + rows[0];
    uint16_t *restrict codes = slice_allocate(slice, count, sizeof *codes);

    for (size_t i = 0; i < count; i++)
        codes[i] = all[rows[i]];
    return codes;
}

struct series series_copy_rows(struct series series, const uint16_t *rows, size_t count,
                               struct vector_memory *memory)
{
    bool is_constant = series.vector.cell_count == 1;
    size_t cell_count = is_constant ? 1 : count;
    uint64_t *cells = arena_allocate(&memory->arena, cell_count * sizeof *cells);

    for (size_t i = 0; i < cell_count; i++) {
        struct value value = series_at(&series, rows[i]);

        cells[i] = value_points_to_text(value)
                       ? cell_of_text(text_new(&memory->arena, text_span(cell_text(value.bits))))
                       : series.vector.cells[series.vector.codes[rows[i]]];
    }
    series.vector =
        (struct vector){is_constant ? codes_all_zero() : codes_counting_up(), cells, cell_count};
    return series;
}

void slice_shrink(struct slice *slice, struct vector_memory copies, size_t row_count)
{
    vector_memory_clear(&slice->memory);
    slice->memory = copies;
    slice->vectors = nullptr; /* they were in that memory */
    slice->rows = codes_counting_up();
    slice->row_count = row_count;
}
