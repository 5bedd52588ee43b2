/* Reading and showing the tables of a report's answer. */
#pragma once

#include "base/json.h"
#include "formats/flame/flame.h"

/* The item of a list whose "name" is this, such as a table or a column: its index, or -1. */
int index_of_named(const json_t *list, const char *name);

/* NULL if the answer has no such table. */
const json_t *table_named(const json_t *answer, const char *name);

/* A row's cell, or NULL. */
const json_t *table_cell(const json_t *table, const json_t *row, const char *column);

/* A cell of the one row of the table "total", or NULL. */
const json_t *total_cell(const json_t *answer, const char *column);

/* A number as a column of this type shows it: 1.2 ms, 3.5 MiB, 12.5%. */
void put_quantity(struct buffer *, double, const char *type);

void print_table(const json_t *table);

/* Adds the stacks of a flame report, with their weights scaled. */
void flame_add_answer(struct flame *, const json_t *answer, enum flame_side, double scale);

/* Writes a file, or with "-" standard output. */
int save_output(const char *path, struct span, struct error *);
