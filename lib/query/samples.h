/* A multiset of integers, for exact percentiles and histograms. */
#pragma once

#include "query/value.h"

struct sample {
    uint64_t bits, count;
};

struct sample_list {
    struct sample *items;
    size_t count, capacity;
};

/* All zeros is an empty set. Within one sign, 64-bit patterns order as their numbers do. */
struct samples {
    struct sample_list negative, others;
    uint64_t total;
};

static inline void samples_add(struct samples *samples, struct value integer, uint64_t count)
{
    struct sample_list *list = value_is_negative(integer) ? &samples->negative : &samples->others;

    *array_push(list) = (struct sample){integer.bits, count};
    samples->total += count;
}

void samples_clear(struct samples *);

/*
 * The least sample that at least `millionths` of a million samples do not exceed. There must be
 * one.
 */
struct value samples_percentile(struct samples *, uint64_t millionths);

/*
 * Appends [{"from", "to", "count"}] for each range that has samples; `to` is inclusive. The ranges
 * are `width` wide, or if that is 0, between powers of two.
 */
void put_histogram(struct buffer *, const struct samples *, int64_t width, bool quote_integers);
