/* A multiset of numbers, for exact percentiles and histograms. */
#pragma once

#include "query/value.h"

struct sample {
    uint64_t bits, count;
};

struct sample_list {
    ARRAY(uint64_t) singles;
    ARRAY(struct sample) repeated;
    uint64_t total;
};

static inline void sample_list_add(struct sample_list *list, uint64_t bits, uint64_t count)
{
    if (count == 1)
        *array_push(&list->singles) = bits;
    else
        *array_push(&list->repeated) = (struct sample){bits, count};
    list->total += count;
}

/* All zeros is an empty set. Within one sign, 64-bit patterns order as their numbers do. */
struct samples {
    struct sample_list negative, others;
    uint64_t total;
    bool are_reals; /* as all become, once one is */
};

void samples_add_real(struct samples *, struct value number, uint64_t count);

static inline void samples_add(struct samples *samples, struct value number, uint64_t count)
{
    struct sample_list *list = value_is_negative(number) ? &samples->negative : &samples->others;

    if (number.kind == VALUE_REAL || samples->are_reals) {
        samples_add_real(samples, number, count);
        return;
    }
    sample_list_add(list, number.bits, count);
    samples->total += count;
}

/* Adds the integers that these codes stand for, once each, but for nulls. Returns how many. */
size_t samples_add_each(struct samples *, const struct series *, const uint16_t *codes,
                        size_t count);

/* Takes out a number that was added with a count of 1. */
void samples_remove(struct samples *, struct value number);

void samples_clear(struct samples *);

/*
 * The least sample that at least `millionths` of a million samples do not exceed. There must be
 * one.
 */
struct value samples_percentile(struct samples *, uint64_t millionths);

/*
 * Appends [{"from", "to", "count"}] for each range that has samples; `to` is inclusive. The ranges
 * are `width` wide, or if that is 0, between powers of two. The samples are integers.
 */
void put_histogram(struct buffer *, const struct samples *, int64_t width);
