#include "client/output/grid.h"

#include <stdio.h>
#include <uniwidth.h>

#include "client/output/display.h"

struct grid_column {
    int width;
    bool has_words;
};

struct buffer *grid_cell(struct grid *grid)
{
    return array_push(&grid->cells);
}

void grid_add(struct grid *grid, const json_t *value)
{
    put_plainly(grid_cell(grid), value);
}

void grid_add_words(struct grid *grid, const char *words)
{
    for (size_t size; *words; words += size + (words[size] == ' '))
        put_bytes(grid_cell(grid), words, size = strcspn(words, " "));
}

static int width_of(struct buffer *cell)
{
    return u8_strwidth((const uint8_t *)buffer_string(cell), "UTF-8");
}

/* A number, perhaps with a short unit, as in -12.5% and 3 MiB; or nothing. */
static bool is_quantity(const char *cell)
{
    const char *unit = cell + strspn(cell, "+-.0123456789");

    return !*unit || (unit > cell && strchr(" %", *unit) && strlen(unit) <= strlen(" MiB"));
}

void grid_print(struct grid *grid)
{
    struct grid_column *columns = allocate(grid->column_count, sizeof *columns);

    for (size_t i = 0; i < grid->cells.count; i++) {
        struct grid_column *column = &columns[i % grid->column_count];
        struct buffer *cell = &grid->cells.items[i];

        column->width = MAX(column->width, width_of(cell));
        column->has_words |= i >= grid->column_count && !is_quantity(buffer_string(cell));
    }
    for (size_t i = 0; i < grid->cells.count; i++) {
        const struct grid_column *column = &columns[i % grid->column_count];
        struct buffer *cell = &grid->cells.items[i];
        int padding = column->width - width_of(cell);
        bool is_last = (i + 1) % grid->column_count == 0;

        printf("%*s%s%*s%s", column->has_words || !cell->size ? 0 : padding, "",
               buffer_string(cell), (column->has_words || !cell->size) && !is_last ? padding : 0,
               "", is_last ? "\n" : "  ");
        buffer_free(cell);
    }
    free(columns);
    free(grid->cells.items);
    *grid = (struct grid){grid->column_count};
}
