#include "client/compare/measure.h"

#include "client/output/display.h"
#include "client/reports/tables.h"

static bool is_key(const json_t *table, size_t column)
{
    return json_is_true(
        json_object_get(json_array_get(json_object_get(table, "columns"), column), "key"));
}

const json_t *keyed_table(const json_t *answer)
{
    size_t index;
    json_t *table;

    json_array_foreach (json_object_get(answer, "tables"), index, table)
        if (is_key(table, 0))
            return table;
    return nullptr;
}

void put_row_keys(struct buffer *out, const json_t *table, const json_t *row)
{
    for (size_t i = 0; is_key(table, i); i++) {
        put_string(out, i ? "," : "");
        put_plainly(out, json_array_get(row, i));
    }
}

/* A row whose keys are all given wins over those that only begin so. */
static int find_row(const json_t *table, const char *wanted, const json_t **found,
                    struct error *err)
{
    struct buffer keys = {};
    size_t size = strlen(wanted), matches = 0, index;
    json_t *row;

    *found = nullptr;
    json_array_foreach (json_object_get(table, "rows"), index, row) {
        keys.size = 0;
        put_row_keys(&keys, table, row);
        if (strncmp(buffer_string(&keys), wanted, size) != 0 ||
            (keys.size > size && keys.bytes[size] != ','))
            continue;
        *found = row;
        if ((matches = keys.size == size ? 0 : matches + 1) == 0)
            break;
    }
    buffer_free(&keys);
    return matches > 1 ? fail(err, E_INVALID,
                              "%zu rows begin with \"%s\": give all their keys, joined by commas",
                              matches, wanted)
                       : 0;
}

static bool is_numeric(const json_t *column)
{
    const char *type = json_string_at(column, "type");

    return type && !json_is_true(json_object_get(column, "key")) && strcmp(type, "text") != 0;
}

static int fail_listing_columns(const json_t *columns, const char *name, struct error *err)
{
    struct buffer names = {};
    size_t index;
    json_t *column;

    json_array_foreach (columns, index, column)
        if (is_numeric(column))
            put_format(&names, " %s", json_string_at(column, "name"));
    error_set(err, E_INVALID, "there is no measure \"%s\"; there are:%s", name,
              buffer_string(&names));
    buffer_free(&names);
    return -1;
}

static bool has_anything(const json_t *row)
{
    for (size_t i = 0; i < json_array_size(row); i++)
        if (json_number_value(json_array_get(row, i)))
            return true;
    return false;
}

static int take_from_report(struct measurements *measure, enum side side, const json_t *answer,
                            const char *keys, const char *name, struct error *err)
{
    const json_t *table = keys ? keyed_table(answer) : table_named(answer, "total");
    const json_t *columns = json_object_get(table, "columns");
    const json_t *column = json_array_get(columns, index_of_named(columns, name));
    const json_t *row = json_array_get(json_object_get(table, "rows"), 0);

    if (!is_numeric(column))
        return fail_listing_columns(columns, name, err);
    if (keys && find_row(table, keys, &row, err))
        return -1;
    const json_t *cell = table_cell(table, row, name);

    if (json_is_number(cell) || (!row && !json_object_get(column, "statistic")))
        *array_push(&measure->values[side]) = json_number_value(cell);
    measure->type = json_string_at(column, "type");
    measure->is_seen |= has_anything(row);
    return 0;
}

static int take_from_query(struct measurements *measure, enum side side, const json_t *value,
                           const char *function, struct error *err)
{
    bool is_sum = strncmp(function, "count", strlen("count")) == 0 ||
                  strncmp(function, "sum", strlen("sum")) == 0;

    if (!json_is_number(value) && !json_is_null(value))
        return fail(err, E_INVALID, "%s is not a number", function);
    if (json_is_number(value) || is_sum)
        *array_push(&measure->values[side]) = json_number_value(value);
    measure->type = "number";
    measure->is_seen = true;
    return 0;
}

/* Cycles cannot be set against nanoseconds. */
static int check_unit(const char **unit, const json_t *answer, struct error *err)
{
    const char *own = json_string_value(total_cell(answer, "unit"));

    if (own && *unit && strcmp(own, *unit) != 0)
        return fail(err, E_CONFLICT, "some runs sampled %s and others %s", own, *unit);
    *unit = own;
    return 0;
}

int measurements_take(struct measurements *measure, const struct inquiry *inquiry,
                      const struct runs *runs, const char *row, const char *column,
                      struct error *err)
{
    const char *unit = nullptr;

    *measure = (struct measurements){};
    for (size_t i = 0; i < runs->list.count; i++) {
        const json_t *answer = inquiry->answers[i];
        enum side side = runs->list.items[i].side;

        if (answer && (check_unit(&unit, answer, err) ||
                       (inquiry_is_query(inquiry)
                            ? take_from_query(measure, side, answer, column, err)
                            : take_from_report(measure, side, answer, row, column, err))))
            return -1;
    }
    return 0;
}

void measurements_clear(struct measurements *measure)
{
    for (enum side side = 0; side < SIDE_COUNT; side++)
        free(measure->values[side].items);
}
