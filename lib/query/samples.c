#include "query/samples.h"

#include <math.h>

#define SIGN_BIT (UINT64_C(1) << 63)

void samples_clear(struct samples *samples)
{
    free(samples->negative.items);
    free(samples->others.items);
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

void samples_add_real(struct samples *samples, struct value number, uint64_t count)
{
    if (!samples->are_reals) {
        struct samples integers = *samples;

        *samples = (struct samples){.are_reals = true};
        array_each (sample, &integers.negative)
            samples_add(samples, (struct value){VALUE_INT, false, sample->bits}, sample->count);
        array_each (sample, &integers.others)
            samples_add(samples, (struct value){VALUE_UINT, false, sample->bits}, sample->count);
        samples_clear(&integers);
    }
    *array_push(&samples->others) = (struct sample){key_of_real(number), count};
    samples->total += count;
}

void samples_remove(struct samples *samples, struct value number)
{
    bool is_negative = !samples->are_reals && value_is_negative(number);
    struct sample_list *list = is_negative ? &samples->negative : &samples->others;
    uint64_t bits = samples->are_reals ? key_of_real(number) : number.bits;

    array_each (sample, list) {
        if (sample->bits == bits) {
            memmove(sample, sample + 1, (--list->count - (sample - list->items)) * sizeof *sample);
            samples->total--;
            return;
        }
    }
}

static uint64_t weight(const struct sample_list *list)
{
    uint64_t sum = 0;

    array_each (sample, list)
        sum += sample->count;
    return sum;
}

/*
 * The sample that has `rank` others before it, found digit by digit from the highest that varies.
 */
static uint64_t select_rank(const struct sample_list *list, uint64_t rank)
{
    enum { DIGIT_BITS = 8 };
    uint64_t varying = 0, found = list->items[0].bits;

    array_each (sample, list)
        varying |= sample->bits ^ found;
    for (uint64_t known = ~varying; ~known;) {
        int shift = MAX(64 - __builtin_clzll(~known) - DIGIT_BITS, 0);
        uint64_t counts[1 << DIGIT_BITS] = {0}, digit_mask = COUNT_OF(counts) - 1, digit = 0;

        array_each (sample, list)
            if (!((sample->bits ^ found) & known))
                counts[sample->bits >> shift & digit_mask] += sample->count;
        for (; rank >= counts[digit]; digit++)
            rank -= counts[digit];
        found = (found & ~(digit_mask << shift)) | digit << shift;
        known |= digit_mask << shift;
    }
    return found;
}

struct value samples_percentile(struct samples *samples, uint64_t millionths)
{
    enum { MILLION = 1000000 };
    uint64_t total = samples->total, negatives = weight(&samples->negative);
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
    ARRAY(struct range *) ranges = {0};
    struct map by_start = {0};

    array_each (sample, list) {
        struct range bounds =
            (kind == VALUE_INT ? range_of_negative : range_of)(sample->bits, width);
        struct range *range = map_get(&by_start, bounds.from);

        if (!range) {
            *array_push(&ranges) = range = allocate(1, sizeof *range);
            *range = bounds;
            map_put(&by_start, bounds.from, range);
        }
        range->count += sample->count;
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
