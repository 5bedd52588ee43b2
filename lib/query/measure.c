#include "query/measure.h"

bool function_keeps_samples(enum function function)
{
    return function == FUNCTION_PERCENTILE || function == FUNCTION_HISTOGRAM;
}

bool function_accepts(enum function function, enum value_kind kind, bool is_list)
{
    if (function <= FUNCTION_MAX)
        return kind;
    if (kind == VALUE_REAL)
        return function != FUNCTION_HISTOGRAM;
    return kind_is_integer(kind) && !is_list &&
           (kind != VALUE_TIME || function == FUNCTION_PERCENTILE);
}

static void keep_best(struct measure *measure, struct tally *tally, struct value value)
{
    int order = tally->count ? value_compare(value, tally->best) : 0;

    if (tally->count && (measure->function == FUNCTION_MIN ? order >= 0 : order <= 0))
        return;
    if (value_points_to_text(value))
        value.bits = cell_of_text(text_intern(&measure->texts, text_span(cell_text(value.bits))));
    tally->best = value;
}

static struct samples *samples_of(struct tally *tally)
{
    return tally->samples ? tally->samples : (tally->samples = allocate(1, sizeof *tally->samples));
}

/* Adds a value that occurs `times` times in a group. */
static inline void add_value(struct measure *measure, uint32_t group, struct value value,
                             uint32_t times)
{
    struct tally *tally = &measure->tallies.items[group];
    size_t seen = measure->seen.group_count;

    switch (measure->function) {
    case FUNCTION_COUNT:
        break;
    case FUNCTION_COUNT_DISTINCT:
        times = grouping_find(&measure->seen,
                              (struct value[]){{VALUE_UINT, false, group}, value}) == seen;
        break;
    case FUNCTION_MIN:
    case FUNCTION_MAX:
        keep_best(measure, tally, value);
        break;
    case FUNCTION_SUM:
    case FUNCTION_AVG:
        tally->has_reals |= value.kind == VALUE_REAL;
        if (value.kind == VALUE_REAL)
            tally->real_sum += value_as_real(value) * times;
        else
            wide_add(&tally->sum, value, times);
        break;
    case FUNCTION_PERCENTILE:
    case FUNCTION_HISTOGRAM:
        samples_add(samples_of(tally), value, times);
        break;
    }
    tally->count += times;
}

/* Counts each pair of a local and a code, so that a value is looked at once for each group. */
static void count_pairs(struct occurrences *found, struct slice *slice, size_t local_count)
{
    size_t radix = found->series.vector.cell_count, most = MIN(local_count * radix, found->count);
    uint16_t *counts = allocate(local_count * radix, sizeof *counts);
    uint16_t *locals = slice_allocate(slice, 3 * most, sizeof *locals), *codes = locals + most,
             *times = codes + most;
    size_t count = 0;

    for (size_t i = 0; i < found->count; i++)
        counts[found->locals[i] * radix + found->codes[i]]++;
    for (size_t pair = 0; pair < local_count * radix; pair++) {
        if (counts[pair]) {
            locals[count] = pair / radix;
            codes[count] = pair % radix;
            times[count++] = counts[pair];
        }
    }
    *found = (struct occurrences){found->series, locals, codes, times, count};
    free(counts);
}

/* Leaves each local with only its least or greatest integer. */
static void pick_extremes(struct occurrences *found, struct slice *slice, size_t local_count,
                          bool wants_least)
{
    const struct series *series = &found->series;
    const uint64_t *cells = series->vector.cells;
    uint64_t sign = series->kind == VALUE_INT || series->kind == VALUE_TIME ? UINT64_C(1) << 63 : 0;
    uint64_t flip = wants_least ? ~sign : sign; /* so that the greater bits are the better */
    struct extreme {
        uint64_t bits;
        uint16_t code;
        bool is_found;
    } *best = allocate(local_count, sizeof *best);
    uint16_t *locals = slice_allocate(slice, 2 * local_count, sizeof *locals),
             *codes = locals + local_count;
    size_t count = 0;

    for (size_t i = 0; i < found->count; i++) {
        struct extreme *extreme = &best[found->locals[i]];
        uint64_t cell = cells[found->codes[i]];

        if ((cell ^ flip) >= extreme->bits && !(series->is_optional && cell == CELL_NULL))
            *extreme = (struct extreme){cell ^ flip, found->codes[i], true};
    }
    for (size_t local = 0; local < local_count; local++) {
        locals[count] = local;
        codes[count] = best[local].code;
        count += best[local].is_found;
    }
    *found = (struct occurrences){*series, locals, codes, nullptr, count};
    free(best);
}

struct occurrences measure_read(const struct measure *measure, struct slice *slice,
                                const struct assignment *assignment)
{
    if (measure->sharer || !measure->has_column)
        return (struct occurrences){};
    struct series series = slice_series(slice, &measure->column);
    struct occurrences found = {series, assignment->locals, slice_codes(slice, &series.vector),
                                .count = slice->row_count};

    if (!function_accepts(measure->function, series.kind, series.is_list))
        return (struct occurrences){};
    if ((measure->function == FUNCTION_MIN || measure->function == FUNCTION_MAX) &&
        kind_is_integer(series.kind) && !series.is_list)
        pick_extremes(&found, slice, assignment->local_count, measure->function == FUNCTION_MIN);
    else if (series.vector.cell_count <= found.count / 2 &&
             (uint64_t)assignment->local_count * series.vector.cell_count < 4 * found.count)
        count_pairs(&found, slice, assignment->local_count);
    return found;
}

static void make_tallies(struct measure *measure, size_t group_count)
{
    while (!measure->sharer && measure->tallies.count < group_count)
        (void)array_push(&measure->tallies);
}

void measure_count(struct measure *measure, size_t group, uint64_t events)
{
    make_tallies(measure, group + 1);
    measure->tallies.items[group].count += events;
}

void measure_add(struct measure *measure, const struct occurrences *found,
                 const struct assignment *assignment, size_t group_count)
{
    make_tallies(measure, group_count);
    for (size_t local = 0; !measure->has_column && local < assignment->local_count; local++)
        if (assignment->sizes[local])
            measure_count(measure, assignment->groups[local], assignment->sizes[local]);
    measure->kind = found->count ? found->series.kind : measure->kind;
    measure->seen.key_count = 2;
    if (function_keeps_samples(measure->function) && assignment->local_count == 1 &&
        !found->times && kind_is_integer(found->series.kind)) {
        struct tally *tally = &measure->tallies.items[assignment->groups[0]];

        tally->count +=
            samples_add_each(samples_of(tally), &found->series, found->codes, found->count);
        return;
    }
    for (size_t i = 0; i < found->count; i++) {
        struct value value = series_value(&found->series, found->codes[i]);

        if (value.kind)
            add_value(measure, assignment->groups[found->locals[i]], value,
                      found->times ? found->times[i] : 1);
    }
}

static struct value histogram_of(struct measure *measure, const struct samples *samples)
{
    struct buffer text = {};

    put_histogram(&text, samples, measure->parameter);
    struct value value = {VALUE_JSON, false,
                          cell_of_text(text_new(&measure->texts.arena, buffer_span(&text)))};

    buffer_free(&text);
    return value;
}

struct value measure_result(struct measure *measure, size_t group)
{
    const struct measure *keeper = measure->sharer ? measure->sharer : measure;
    const struct tally *tally =
        group < keeper->tallies.count ? &keeper->tallies.items[group] : nullptr;
    struct value value = {VALUE_UINT, false, tally ? tally->count : 0};

    if (measure->function <= FUNCTION_COUNT_DISTINCT)
        return value;
    if (!tally || !tally->count)
        return (struct value){VALUE_NULL};
    switch (measure->function) {
    case FUNCTION_SUM:
        return tally->has_reals ? value_of_real(wide_to_double(tally->sum) + tally->real_sum)
                                : (struct value){VALUE_WIDE, false, (uintptr_t)&tally->sum};
    case FUNCTION_AVG:
        return value_of_real((wide_to_double(tally->sum) + tally->real_sum) / (double)tally->count);
    case FUNCTION_PERCENTILE:
        value = samples_percentile(tally->samples, measure->parameter);
        if (keeper->kind == VALUE_TIME ||
            (keeper->kind == VALUE_ADDRESS && value.kind == VALUE_UINT))
            value.kind = keeper->kind;
        return value;
    case FUNCTION_HISTOGRAM:
        return histogram_of(measure, tally->samples);
    default:
        return tally->best;
    }
}

void measure_clear(struct measure *measure)
{
    array_each (tally, &measure->tallies) {
        if (function_keeps_samples(measure->function) && tally->samples) {
            samples_clear(tally->samples);
            free(tally->samples);
        }
    }
    free(measure->tallies.items);
    grouping_clear(&measure->seen);
    text_pool_clear(&measure->texts);
}
