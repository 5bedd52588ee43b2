/* Aligned tables on standard output. */
#pragma once

#include "base/json.h"

/* Start with {column_count}. The first row is the heading. */
struct grid {
    size_t column_count;
    ARRAY(struct buffer) cells;
};

/* The next cell, for the caller to fill with printable text. */
struct buffer *grid_cell(struct grid *);

/* Adds a cell with the value as put_plainly() shows it. */
void grid_add(struct grid *, const json_t *);

/* Adds a cell for each word. */
void grid_add_words(struct grid *, const char *words);

/* Prints and empties it. Columns of numbers are aligned to the right. */
void grid_print(struct grid *);
