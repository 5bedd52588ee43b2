/* Evaluating filters: once for each distinct value, and then by its code for each row. */
#include "query/filter.h"

#include <fnmatch.h>

bool filter_accepts(const struct filter *comparison, enum value_kind kind, bool is_list)
{
    if (kind >= VALUE_TEXT)
        return comparison->test != TEST_BITS;
    if (kind == VALUE_REAL ? comparison->test == TEST_BITS : comparison->number.kind == VALUE_REAL)
        return false;
    return kind && !is_list && comparison->number.kind && comparison->test != TEST_GLOB;
}

/* Of a value to the comparison's literal. For integers it is -1, 0 or 1. */
static int order_of(const struct filter *comparison, struct value value)
{
    if (value.kind >= VALUE_TEXT)
        return value_compare(value, comparison->text);
    if (value.kind == VALUE_REAL)
        return value_compare(value, comparison->number);
    if (value_is_negative(value) != value_is_negative(comparison->number))
        return value_is_negative(value) ? -1 : 1;
    return COMPARE(value.bits, comparison->number.bits);
}

static bool order_passes(const struct filter *comparison, int order)
{
    return comparison->test == TEST_EQUAL  ? order == 0
           : comparison->test == TEST_LESS ? order < 0
                                           : order > 0;
}

static bool holds(const struct filter *comparison, struct value value)
{
    if (comparison->test == TEST_BITS)
        return value.bits & comparison->number.bits;
    if (comparison->test == TEST_GLOB)
        return fnmatch(cell_text(comparison->text.bits)->bytes, cell_text(value.bits)->bytes, 0) ==
               0;
    return order_passes(comparison, order_of(comparison, value));
}

enum outcome { NO_ROWS, SOME_ROWS, ALL_ROWS };

/* What the footer's range of an integer column tells. SOME_ROWS means that it has to be read. */
static enum outcome foresee(const struct filter *comparison, const struct slice *slice)
{
    const struct schema *schema = slice->source->schema;
    int index = comparison->column.source == REFERENCE_STORED
                    ? schema_find(schema, comparison->column.path)
                    : -1;

    if (index < 0 || !slice->group->chunks[index].has_range)
        return SOME_ROWS;
    const struct column *column = &schema->columns.items[index];
    const struct chunk *chunk = &slice->group->chunks[index];
    enum value_kind kind = value_kind_of(column);

    if (!kind_is_integer(kind) || comparison->test > TEST_GREATER ||
        !filter_accepts(comparison, kind, false))
        return SOME_ROWS;
    int least = order_of(comparison, (struct value){kind, false, chunk->least});

    if (least != order_of(comparison, (struct value){kind, false, chunk->greatest}))
        return SOME_ROWS;
    if (order_passes(comparison, least) == comparison->is_negated)
        return NO_ROWS;
    return column->optional ? SOME_ROWS : ALL_ROWS;
}

/* For SOME_ROWS, these set a byte of `matches` to 0 or 1 for each row of the group. */
static enum outcome compare(const struct filter *comparison, struct slice *slice,
                            uint8_t *restrict matches)
{
    enum outcome foreseen = foresee(comparison, slice);

    if (foreseen != SOME_ROWS)
        return foreseen;
    struct series series = slice_series(slice, &comparison->column);
    const struct vector vector = series.vector;
    uint8_t by_code[ROW_GROUP_MAX_ROWS + 1];
    size_t matching = 0;

    if (!filter_accepts(comparison, series.kind, series.is_list))
        return NO_ROWS;
    for (size_t code = 0; code < vector.cell_count; code++) {
        struct value value = series_value(&series, code);

        matching += by_code[code] =
            value.kind && holds(comparison, value) != comparison->is_negated;
    }
    if (matching == 0 || matching == vector.cell_count)
        return matching ? ALL_ROWS : NO_ROWS;
    for (size_t row = 0, rows = slice->group->rows; row < rows; row++)
        matches[row] = by_code[vector.codes[row]];
    return SOME_ROWS;
}

static enum outcome evaluate(const struct filter *filter, struct slice *slice,
                             uint8_t *restrict matches)
{
    if (!filter->children)
        return compare(filter, slice, matches);
    bool needs_all = filter->test == TEST_ALL;
    enum outcome so_far = needs_all ? ALL_ROWS : NO_ROWS, decisive = needs_all ? NO_ROWS : ALL_ROWS;
    size_t rows = slice->group->rows;
    uint8_t *restrict more = reallocate(nullptr, rows, 1);

    for (const struct filter *child = filter->children; child && so_far != decisive;
         child = child->next) {
        enum outcome outcome = evaluate(child, slice, so_far == SOME_ROWS ? more : matches);

        if (outcome == SOME_ROWS && so_far == SOME_ROWS)
            for (size_t row = 0; row < rows; row++)
                matches[row] = needs_all ? matches[row] & more[row] : matches[row] | more[row];
        else if (outcome == SOME_ROWS || outcome == decisive)
            so_far = outcome;
    }
    free(more);
    return so_far;
}

void filter_apply(const struct filter *filter, struct slice *slice)
{
    uint8_t *matches = slice_allocate(slice, slice->group->rows, 1);
    enum outcome outcome = evaluate(filter, slice, matches);

    if (outcome != SOME_ROWS) {
        slice->row_count = outcome == ALL_ROWS ? slice->row_count : 0;
        return;
    }
    uint16_t *kept = slice_allocate(slice, slice->row_count, sizeof *kept);
    const uint16_t *rows = slice->rows;
    size_t count = 0;

    for (size_t i = 0, total = slice->row_count; i < total; i++) {
        kept[count] = rows[i];
        count += matches[rows[i]];
    }
    slice->rows = kept;
    slice->row_count = count;
}
