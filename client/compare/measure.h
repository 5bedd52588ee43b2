/* One number from each run's answer. */
#pragma once

#include "client/compare/runs.h"
#include "client/compare/statistics.h"

struct measurements {
    struct values values[SIDE_COUNT];
    const char *type; /* of its column; NULL if no run answered */
    bool is_seen;     /* some run has the row, with anything in it */
};

/*
 * `row` is as in a check. A run without the row has 0 for a sum, and nothing for a statistic.
 * measurements_clear() is needed even on failure.
 */
int measurements_take(struct measurements *, const struct inquiry *, const struct runs *,
                      const char *row, const char *column, struct error *);
void measurements_clear(struct measurements *);

/* The table of a report's answer that a check's row is in: its first with keys. Or NULL. */
const json_t *keyed_table(const json_t *answer);

/* Appends a row's keys, joined by commas. */
void put_row_keys(struct buffer *, const json_t *table, const json_t *row);
