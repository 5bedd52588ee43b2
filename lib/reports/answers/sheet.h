/* The tables of a report's answer. They are filled cell by cell, and wrap into rows. */
#pragma once

#include "reports/answers/report.h"

struct sheet {
    json_t *description, *columns;
    struct buffer rows; /* as JSON, since there may be millions of cells */
    size_t row_count, cells_in_row;
    size_t unlimited_count; /* of rows, if the limit leaves some out */
    bool quote_integers;
};

/* Adds a table to the answer. It is the run's. */
struct sheet *sheet_begin(struct report_run *, const char *name, const char *title);
void sheet_free(struct sheet *);

/* Returns its description, which is the sheet's. */
json_t *sheet_add_column(struct sheet *, struct span name, const char *type, bool is_key);

/* Adds several, given as in "*cpu:id busy:duration", where * marks a key and ~ a statistic. */
void sheet_add_columns(struct sheet *, const char *list);

/* Notes how many rows there are in all, and returns how many of them the run's limit shows. */
static inline size_t sheet_limit(struct sheet *sheet, const struct report_run *run,
                                 size_t row_count)
{
    sheet->unlimited_count = row_count;
    return MIN(row_count, (uint64_t)run->limit);
}

/* Takes the cell. */
void sheet_put(struct sheet *, json_t *);

/* A number too great for JSON's integers becomes the greatest. */
void sheet_put_count(struct sheet *, uint64_t);
/* Valid UTF-8. */
void sheet_put_string(struct sheet *, struct span);
/* NULL and NOT_RECORDED become null. */
void sheet_put_text(struct sheet *, const struct text *);
void sheet_put_id(struct sheet *, int64_t);
/* part / whole * scale, to four places, or null if the whole is 0. */
void sheet_put_ratio(struct sheet *, uint64_t part, uint64_t whole, double scale);

/* Appends the whole table. */
void put_sheet(struct buffer *, const struct sheet *);
