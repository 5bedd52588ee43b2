/* The aggregate functions of a query's "select". */
#pragma once

#include "query/grouping.h"
#include "query/samples.h"

enum function {
    FUNCTION_COUNT,
    FUNCTION_COUNT_DISTINCT,
    FUNCTION_MIN,
    FUNCTION_MAX,
    FUNCTION_SUM,
    FUNCTION_AVG,
    FUNCTION_PERCENTILE,
    FUNCTION_HISTOGRAM,
};

/* What is known of one group so far. */
struct tally {
    uint64_t count;
    union {
        struct {
            struct wide sum;
            double real_sum;
            bool has_reals;
        };
        struct value best;
        struct samples *samples;
    };
};

/* Start with the first members. */
struct measure {
    enum function function;
    bool has_column;
    struct reference column;
    int64_t parameter;      /* a percentile in millionths, or a histogram's width */
    struct measure *sharer; /* an earlier measure that keeps the samples for this one too */

    ARRAY(struct tally) tallies; /* by group */
    enum value_kind kind;        /* of the values that it saw */
    struct grouping seen;        /* pairs of a group and a value */
    struct text_pool texts;
};

bool function_keeps_samples(enum function);
bool function_accepts(enum function, enum value_kind, bool is_list);

/* The values that a measure's column has in a slice: each so many times in a local group. */
struct occurrences {
    struct series series;
    const uint16_t *locals, *codes;
    const uint16_t *times; /* or NULL for once each */
    size_t count;
};

/* May run on any thread. The result lasts as long as the slice. */
struct occurrences measure_read(const struct measure *, struct slice *, const struct assignment *);

void measure_add(struct measure *, const struct occurrences *, const struct assignment *,
                 size_t group_count);

/* Adds events to a measure that has no column. */
void measure_count(struct measure *, size_t group, uint64_t events);

/* The value lasts as long as the measure. */
struct value measure_result(struct measure *, size_t group);

void measure_clear(struct measure *);
