#include "client/reports/tables.h"

#include <math.h>

#include "client/output/display.h"
#include "client/output/grid.h"
#include "client/remote/api.h"

enum { BAR_WIDTH = 40 };

int index_of_named(const json_t *list, const char *name)
{
    json_t *item;
    size_t index;

    json_array_foreach (list, index, item) {
        const char *own = json_string_at(item, "name");

        if (own && strcmp(own, name) == 0)
            return (int)index;
    }
    return -1;
}

const json_t *table_named(const json_t *answer, const char *name)
{
    const json_t *tables = json_object_get(answer, "tables");

    return json_array_get(tables, index_of_named(tables, name));
}

const json_t *table_cell(const json_t *table, const json_t *row, const char *column)
{
    return json_array_get(row, index_of_named(json_object_get(table, "columns"), column));
}

const json_t *total_cell(const json_t *answer, const char *column)
{
    const json_t *total = table_named(answer, "total");

    return table_cell(total, json_array_get(json_object_get(total, "rows"), 0), column);
}

static void put_size(struct buffer *out, double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;

    for (; bytes >= KIB && unit + 1 < COUNT_OF(units); unit++)
        bytes /= KIB;
    put_format(out, "%.4g %s", bytes, units[unit]);
}

void put_quantity(struct buffer *out, double value, const char *type)
{
    put_string(out, value < 0 ? "-" : "");
    value = fabs(value);
    if (strcmp(type, "duration") == 0)
        put_duration(out, (int64_t)MIN(value, 9e18));
    else if (strcmp(type, "bytes") == 0)
        put_size(out, value);
    else if (strcmp(type, "percent") == 0)
        put_format(out, "%.2f%%", value);
    else
        put_format(out, value >= 1000 || value == floor(value) ? "%.0f" : "%.4g", value);
}

static void put_cell(struct buffer *out, const json_t *cell, const json_t *column)
{
    const char *type = json_string_at(column, "type");

    if (!type || !json_is_number(cell))
        put_plainly(out, cell);
    else if (strcmp(type, "ts") == 0)
        put_seconds(out, integer_of(cell));
    else
        put_quantity(out, json_number_value(cell), type);
}

static bool is_worth_showing(const json_t *table, size_t column)
{
    const json_t *rows = json_object_get(table, "rows");

    for (size_t i = 0; i < json_array_size(rows); i++)
        if (!json_is_null(json_array_get(json_array_get(rows, i), column)))
            return true;
    return false;
}

/* Stacks are wide, so they come last. Returns how many columns are shown. */
static size_t order_columns(const json_t *table, size_t *order)
{
    const json_t *columns = json_object_get(table, "columns");
    size_t count = 0, first = index_of_named(columns, "stack") + 1;

    for (size_t i = 0; i < json_array_size(columns); i++)
        if (is_worth_showing(table, order[count] = (first + i) % json_array_size(columns)))
            count++;
    return count;
}

/* What a histogram's longest bar stands for, or 0 in other tables. */
static double greatest_count(const json_t *table)
{
    const json_t *rows = json_object_get(table, "rows");
    double most = 0;

    if (index_of_named(json_object_get(table, "columns"), "from") < 0)
        return 0;
    for (size_t i = 0; i < json_array_size(rows); i++)
        most = MAX(most, json_number_value(table_cell(table, json_array_get(rows, i), "count")));
    return most;
}

static void print_title(const json_t *table)
{
    size_t shown = json_array_size(json_object_get(table, "rows"));
    struct buffer title = {};

    put_plainly(&title, json_object_get(table, "title"));
    if ((size_t)json_integer_at(table, "row_count") > shown)
        put_format(&title, " (the first %zu of %" PRId64 ")", shown,
                   json_integer_at(table, "row_count"));
    puts(buffer_string(&title));
    buffer_free(&title);
}

void print_table(const json_t *table)
{
    const json_t *columns = json_object_get(table, "columns");
    size_t *order = allocate(json_array_size(columns), sizeof *order);
    size_t count = order_columns(table, order), index;
    double most = greatest_count(table);
    struct grid grid = {count + (most > 0)};
    json_t *row;

    print_title(table);
    for (size_t i = 0; i < count; i++)
        grid_add(&grid, json_object_get(json_array_get(columns, order[i]), "name"));
    if (most > 0)
        grid_cell(&grid);
    json_array_foreach (json_object_get(table, "rows"), index, row) {
        double height = MAX(json_number_value(table_cell(table, row, "count")), 0);

        for (size_t i = 0; i < count; i++)
            put_cell(grid_cell(&grid), json_array_get(row, order[i]),
                     json_array_get(columns, order[i]));
        if (most > 0)
            put_repeated(grid_cell(&grid), '#', (size_t)ceil(height / most * BAR_WIDTH));
    }
    grid_print(&grid);
    free(order);
}

void flame_add_answer(struct flame *flame, const json_t *answer, enum flame_side side, double scale)
{
    const json_t *table = table_named(answer, "stacks");
    ARRAY(struct span) frames = {};
    size_t index;
    json_t *row;

    json_array_foreach (json_object_get(table, "rows"), index, row) {
        const char *next = json_string_value(table_cell(table, row, "stack"));

        frames.count = 0;
        for (size_t size; next; next = next[size] ? next + size + 1 : nullptr)
            *array_push(&frames) = span_of(next, size = strcspn(next, ";"));
        flame_add(flame, frames.items, frames.count, side,
                  scale * json_number_value(table_cell(table, row, "weight")));
    }
    free(frames.items);
}

int save_output(const char *path, struct span content, struct error *err)
{
    if (strcmp(path, "-") == 0)
        return api_write_to_file(stdout, content, err);
    FILE *file = fopen(path, "we");

    if (!file)
        return fail_errno(err, "%s", path);
    bool is_short = fwrite(content.bytes, 1, content.size, file) < content.size;

    return fclose(file) || is_short ? fail_errno(err, "%s", path) : 0;
}
