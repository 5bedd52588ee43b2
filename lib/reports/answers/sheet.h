/* The tables of a report's answer. They are filled cell by cell, and wrap into rows. */
#pragma once

#include "reports/answers/report.h"

struct sheet {
    json_t *table, *columns, *rows; /* the run's */
};

/* Adds a table to the answer. */
struct sheet sheet_begin(struct report_run *, const char *name, const char *title);

/* Returns its description, which is the sheet's. */
json_t *sheet_add_column(struct sheet *, struct span name, const char *type, bool is_key);

/* Adds several, given as in "*cpu:id busy:duration", where * marks a key and ~ a statistic. */
void sheet_add_columns(struct sheet *, const char *list);

/* Notes how many rows there are in all, and returns how many of them the run's limit shows. */
static inline size_t sheet_limit(struct sheet *sheet, const struct report_run *run,
                                 size_t row_count)
{
    json_integer_set(json_object_get(sheet->table, "row_count"), (json_int_t)row_count);
    return MIN(row_count, (uint64_t)run->limit);
}

/* Takes the cell. */
void sheet_put(struct sheet *, json_t *);

/* A number too great for JSON's integers becomes the greatest. */
void sheet_put_count(struct sheet *, uint64_t);
/* NULL and NOT_RECORDED become null. */
void sheet_put_text(struct sheet *, const struct text *);
void sheet_put_id(struct sheet *, int64_t);
/* part / whole * scale, or null if the whole is 0. */
void sheet_put_ratio(struct sheet *, uint64_t part, uint64_t whole, double scale);
