/*
 * One pass counts the durations in narrow bins. The other gathers those of the few bins that hold a
 * percentile, and the rest stand in as two weights.
 */
#include "reports/answers/durations.h"

#include "base/pipeline.h"
#include "query/samples.h"

enum { FINE_BITS = 5, BIN_COUNT = POWER_COUNT << FINE_BITS };

static const uint64_t percents[PERCENTILE_COUNT] = {50, 90, 99, 100};

/* A double's exponent is the length in bits, and its fraction begins with the bits after the first.
 */
static inline size_t bin_of(uint64_t duration)
{
    enum { FRACTION_BITS = 52, EXPONENT_OF_A_HALF = 1022 };
    union {
        double real;
        uint64_t bits;
    } number = {(double)(int64_t)duration + 0.5};

    return (number.bits >> (FRACTION_BITS - FINE_BITS)) - (EXPONENT_OF_A_HALF << FINE_BITS);
}

struct search {
    size_t bin;
    uint64_t before; /* how many durations are in the bins before it */
};

static struct search find_bin(const uint64_t *counts, uint64_t rank)
{
    struct search search = {};

    for (; search.before + counts[search.bin] < rank; search.bin++)
        search.before += counts[search.bin];
    return search;
}

static uint64_t pick(struct samples *members, uint64_t before, uint64_t total, uint64_t percent)
{
    uint64_t after = total - before - members->total;

    if (before)
        samples_add(members, (struct value){VALUE_UINT, false, 0}, before);
    if (after)
        samples_add(members, (struct value){VALUE_UINT, false, UINT64_MAX}, after);
    uint64_t found = samples_percentile(members, percent * 10000).bits;

    samples_clear(members);
    return found;
}

static void find_spread(void *item, unsigned thread, void *context)
{
    struct spread *spread = item;
    const struct durations *const *lists = spread->lists;
    size_t count = spread->list_count;
    uint64_t counts[BIN_COUNT] = {}, total = 0;
    uint8_t wanted_by[BIN_COUNT] = {}; /* a bit for each percentile */
    struct search searches[PERCENTILE_COUNT];
    struct samples members[PERCENTILE_COUNT] = {};

    for (size_t list = 0; list < count; total += lists[list++]->count)
        array_each (duration, lists[list])
            counts[bin_of(*duration)]++;
    if (!total)
        return;
    for (size_t bin = 0; bin < BIN_COUNT; bin++)
        spread->by_power[bin >> FINE_BITS] += counts[bin];
    for (size_t i = 0; i < PERCENTILE_COUNT; i++) {
        searches[i] = find_bin(counts, howmany(total * percents[i], 100));
        wanted_by[searches[i].bin] |= 1 << i;
    }
    for (size_t list = 0; list < count; list++)
        array_each (duration, lists[list])
            for (unsigned wanted = wanted_by[bin_of(*duration)]; wanted; wanted &= wanted - 1)
                samples_add(&members[__builtin_ctz(wanted)],
                            (struct value){VALUE_UINT, false, *duration}, 1);
    for (size_t i = 0; i < PERCENTILE_COUNT; i++)
        spread->percentiles[i] = pick(&members[i], searches[i].before, total, percents[i]);
}

void spreads_find(struct spread *spreads, size_t count)
{
    struct pipeline *pipeline = pipeline_new(find_spread, nullptr);

    for (size_t i = 0; i < count; i++) {
        if (pipeline_is_full(pipeline))
            pipeline_take(pipeline, true);
        pipeline_submit(pipeline, &spreads[i]);
    }
    while (pipeline_take(pipeline, true))
        continue;
    pipeline_free(pipeline);
}
