#include "query/samples.h"

#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

static constexpr uint64_t SIGN_BIT = UINT64_C(1) << 63;

enum { HUGE_PAGES_FROM_BYTES = 4 << 20 };

static size_t list_size(const struct sample_list *list)
{
    return list->singles.count + list->repeated.count;
}

static inline struct sample list_at(const struct sample_list *list, size_t index)
{
    return index < list->singles.count ? (struct sample){list->singles.items[index], 1}
                                       : list->repeated.items[index - list->singles.count];
}

static void list_clear(struct sample_list *list)
{
    free(list->singles.items);
    free(list->repeated.items);
}

void samples_clear(struct samples *samples)
{
    list_clear(&samples->negative);
    list_clear(&samples->others);
}

/* Bits that order as the number does, with NaN last. */
static uint64_t key_of_real(struct value number)
{
    double real = value_as_real(number);
    uint64_t bits = value_of_real(isnan(real) ? NAN : real).bits;

    return bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
}

static struct value real_of_key(uint64_t key)
{
    return (struct value){VALUE_REAL, false, key & SIGN_BIT ? key ^ SIGN_BIT : ~key};
}

static void add_as_reals(struct sample_list *reals, const struct sample_list *integers,
                         enum value_kind kind)
{
    for (size_t i = 0; i < list_size(integers); i++)
        sample_list_add(reals, key_of_real((struct value){kind, false, list_at(integers, i).bits}),
                        list_at(integers, i).count);
}

void samples_add_real(struct samples *samples, struct value number, uint64_t count)
{
    if (!samples->are_reals) {
        struct samples integers = *samples;

        *samples = (struct samples){.total = integers.total, .are_reals = true};
        add_as_reals(&samples->others, &integers.negative, VALUE_INT);
        add_as_reals(&samples->others, &integers.others, VALUE_UINT);
        samples_clear(&integers);
    }
    sample_list_add(&samples->others, key_of_real(number), count);
    samples->total += count;
}

/* Faulting a long list in by small pages takes longer than filling it. */
static uint64_t *reserve_singles(struct sample_list *list, size_t more)
{
    size_t needed = list->singles.count + more;

    if (needed > list->singles.capacity) {
        list->singles.capacity = MAX(needed, 2 * list->singles.count);
        list->singles.items =
            reallocate(list->singles.items, list->singles.capacity, sizeof(uint64_t));
        uintptr_t start = (uintptr_t)list->singles.items, slack = start % getpagesize();
        size_t size = list->singles.capacity * sizeof(uint64_t);

        if (size >= HUGE_PAGES_FROM_BYTES)
            madvise((void *)(start - slack), slack + size, MADV_HUGEPAGE);
    }
    return list->singles.items + list->singles.count;
}

size_t samples_add_each(struct samples *samples, const struct series *series, const uint16_t *codes,
                        size_t count)
{
    uint64_t *room = reserve_singles(&samples->others, count), all_bits = 0,
             before = samples->total;
    const uint64_t *cells = series->vector.cells;

    for (size_t i = 0; i < count; i++)
        all_bits |= room[i] = cells[codes[i]];
    if (!(all_bits & SIGN_BIT) && !samples->are_reals) { /* so none is negative or null */
        samples->others.singles.count += count;
        samples->others.total += count;
        samples->total += count;
        return count;
    }
    for (size_t i = 0; i < count; i++)
        if (series_value(series, codes[i]).kind)
            samples_add(samples, series_value(series, codes[i]), 1);
    return samples->total - before;
}

void samples_remove(struct samples *samples, struct value number)
{
    bool is_negative = !samples->are_reals && value_is_negative(number);
    struct sample_list *list = is_negative ? &samples->negative : &samples->others;
    uint64_t bits = samples->are_reals ? key_of_real(number) : number.bits;

    array_each (single, &list->singles) {
        if (*single == bits) {
            *single = list->singles.items[--list->singles.count];
            list->total--;
            samples->total--;
            return;
        }
    }
}

/*
 * The sample that has `rank` others before it. The highest digit that varies tells which of them it
 * is among, and the search goes on in those alone.
 */
static uint64_t select_rank(const struct sample_list *list, uint64_t rank)
{
    enum { DIGIT_BITS = 8, DIGIT_MASK = (1 << DIGIT_BITS) - 1 };
    uint64_t first = list_at(list, 0).bits, varying = 0, counts[DIGIT_MASK + 1] = {}, digit = 0;
    struct sample_list among = {};

    array_each (single, &list->singles)
        varying |= *single ^ first;
    array_each (sample, &list->repeated)
        varying |= sample->bits ^ first;
    if (!varying)
        return first;
    int shift = MAX(64 - __builtin_clzll(varying) - DIGIT_BITS, 0);

    array_each (single, &list->singles)
        counts[*single >> shift & DIGIT_MASK]++;
    array_each (sample, &list->repeated)
        counts[sample->bits >> shift & DIGIT_MASK] += sample->count;
    for (; rank >= counts[digit]; digit++)
        rank -= counts[digit];
    if (!shift)
        return (first & ~(uint64_t)DIGIT_MASK) | digit;
    array_each (single, &list->singles)
        if ((*single >> shift & DIGIT_MASK) == digit)
            sample_list_add(&among, *single, 1);
    array_each (sample, &list->repeated)
        if ((sample->bits >> shift & DIGIT_MASK) == digit)
            sample_list_add(&among, sample->bits, sample->count);
    uint64_t found = select_rank(&among, rank);

    list_clear(&among);
    return found;
}

struct value samples_percentile(struct samples *samples, uint64_t millionths)
{
    enum { MILLION = 1000000 };
    uint64_t total = samples->total, negatives = samples->negative.total;
    uint64_t covered =
        total / MILLION * millionths + howmany(total % MILLION * millionths, MILLION);
    uint64_t rank = MAX(covered, 1) - 1;

    if (samples->are_reals)
        return real_of_key(select_rank(&samples->others, rank));
    if (rank < negatives)
        return (struct value){VALUE_INT, false, select_rank(&samples->negative, rank)};
    return (struct value){VALUE_UINT, false, select_rank(&samples->others, rank - negatives)};
}

struct range {
    uint64_t from, to, count;
};

/* The range of a number that is not negative. */
static struct range range_of(uint64_t number, uint64_t width)
{
    uint64_t from = width    ? number - number % width
                    : number ? UINT64_C(1) << (63 - __builtin_clzll(number))
                             : 0;
    uint64_t rest = (width ? width : MAX(from, 1)) - 1;

    return (struct range){from, from + MIN(rest, UINT64_MAX - from)};
}

/* Even ranges mirror around -1/2, and those between powers of two around zero. */
static struct range range_of_negative(uint64_t bits, uint64_t width)
{
    uint64_t mirror = width ? UINT64_MAX : 0;
    struct range range = range_of(mirror - bits, width);

    return (struct range){mirror - MIN(range.to, mirror - INT64_MIN), mirror - range.from};
}

static int compare_ranges(const void *a, const void *b)
{
    return COMPARE((*(const struct range *const *)a)->from,
                   (*(const struct range *const *)b)->from);
}

static void put_ranges(struct buffer *out, const struct sample_list *list, enum value_kind kind,
                       uint64_t width)
{
    ARRAY(struct range *) ranges = {};
    struct map by_start = {};

    for (size_t i = 0; i < list_size(list); i++) {
        struct sample sample = list_at(list, i);
        struct range bounds =
            (kind == VALUE_INT ? range_of_negative : range_of)(sample.bits, width);
        struct range *range = map_get(&by_start, bounds.from);

        if (!range) {
            *array_push(&ranges) = range = allocate(1, sizeof *range);
            *range = bounds;
            map_put(&by_start, bounds.from, range);
        }
        range->count += sample.count;
    }
    array_sort(&ranges, compare_ranges);
    array_each (range, &ranges) {
        put_string(out, out->bytes[out->size - 1] == '[' ? "{\"from\":" : ",{\"from\":");
        put_value_json(out, (struct value){kind, false, (*range)->from}, false);
        put_string(out, ",\"to\":");
        put_value_json(out, (struct value){kind, false, (*range)->to}, false);
        put_string(out, ",\"count\":");
        put_value_json(out, (struct value){VALUE_UINT, false, (*range)->count}, false);
        put_byte(out, '}');
    }
    map_clear(&by_start, free);
    free(ranges.items);
}

void put_histogram(struct buffer *out, const struct samples *samples, int64_t width)
{
    put_byte(out, '[');
    put_ranges(out, &samples->negative, VALUE_INT, width);
    put_ranges(out, &samples->others, VALUE_UINT, width);
    put_byte(out, ']');
}
