/* Where two sets of runs differ most. */
#include <math.h>

#include "client/compare/comparison.h"
#include "client/output/display.h"
#include "client/reports/tables.h"

/* Of these, a table's rows are ranked by the first that it has. */
static const char *const weights[] = {"self", "total", "time", "count"};

/* The columns that are shown, where a table has them. */
static const char *const of_totals[] = {"events", "count", "errors", "bytes",
                                        "time",   "p50",   "p99",    "weight"};
static const char *const of_rows[] = {"count", "time", "mean", "self"};

struct row_shift {
    const struct text *keys;
    double shift; /* of its mean weight */
};

struct ranking {
    struct text_pool keys; /* numbered as the rows are */
    ARRAY(struct row_shift) rows;
};

static bool has_column(const json_t *table, const char *name)
{
    return index_of_named(json_object_get(table, "columns"), name) >= 0;
}

static void add_weights(struct ranking *ranking, const json_t *table, double scale)
{
    struct buffer keys = {};
    size_t weight = 0, index;
    json_t *row;

    while (weight + 1 < COUNT_OF(weights) && !has_column(table, weights[weight]))
        weight++;
    json_array_foreach (json_object_get(table, "rows"), index, row) {
        keys.size = 0;
        put_row_keys(&keys, table, row);
        const struct text *text = text_intern(&ranking->keys, buffer_span(&keys));

        if (text->number == ranking->rows.count)
            array_push(&ranking->rows)->keys = text;
        ranking->rows.items[text->number].shift +=
            scale * json_number_value(table_cell(table, row, weights[weight]));
    }
    buffer_free(&keys);
}

static int greatest_first(const void *a, const void *b)
{
    return COMPARE(fabs(((const struct row_shift *)b)->shift),
                   fabs(((const struct row_shift *)a)->shift));
}

/* Returns one of the answers. */
static const json_t *rank_rows(struct ranking *ranking, const struct inquiry *inquiry,
                               const struct runs *runs)
{
    const json_t *answer = nullptr;

    for (size_t i = 0; i < runs->list.count; i++) {
        enum side side = runs->list.items[i].side;

        if (inquiry->answers[i])
            add_weights(ranking, keyed_table(answer = inquiry->answers[i]),
                        (side == SIDE_NEW ? 1.0 : -1.0) /
                            (double)inquiry_count(inquiry, runs, side));
    }
    array_sort(&ranking->rows, greatest_first);
    return answer;
}

/* As a check would have it, with any options that tell this inquiry from the report's others. */
static char *name_measure(const struct inquiry *inquiry, const char *row, const char *column)
{
    struct buffer name = {};

    put_format(&name, "%s%s%s%s.%s%s", inquiry->source, row ? "[" : "", row ? row : "",
               row ? "]" : "", column, json_object_size(inquiry->question) ? " " : "");
    put_plainly(&name, inquiry->question);
    return (char *)buffer_string(&name);
}

static int add_difference(struct comparison *comparison, const struct inquiry *inquiry,
                          const json_t *table, const char *row, const char *column,
                          struct error *err)
{
    struct measurements measure;

    if (!has_column(table, column))
        return 0;
    int status = measurements_take(&measure, inquiry, &comparison->runs, row, column, err);

    if (!status && measure.values[SIDE_BASE].count && measure.values[SIDE_NEW].count)
        findings_add(&comparison->differences, name_measure(inquiry, row, column), &measure,
                     (struct change_method){.is_relative = true, .risk = BOUND_RISK});
    measurements_clear(&measure);
    return status;
}

int comparison_add_differences(struct comparison *comparison, const struct inquiry *inquiry,
                               size_t rows, struct error *err)
{
    struct ranking ranking = {};
    int status = 0;

    if (inquiry_is_query(inquiry) || !inquiry_count(inquiry, &comparison->runs, SIDE_BASE) ||
        !inquiry_count(inquiry, &comparison->runs, SIDE_NEW))
        return 0;
    const json_t *answer = rank_rows(&ranking, inquiry, &comparison->runs);

    for (size_t i = 0; i < COUNT_OF(of_totals) && !status; i++)
        status = add_difference(comparison, inquiry, table_named(answer, "total"), nullptr,
                                of_totals[i], err);
    for (size_t row = 0; row < MIN(rows, ranking.rows.count); row++)
        for (size_t i = 0; i < COUNT_OF(of_rows) && !status; i++)
            status = add_difference(comparison, inquiry, keyed_table(answer),
                                    ranking.rows.items[row].keys->bytes, of_rows[i], err);
    text_pool_clear(&ranking.keys);
    free(ranking.rows.items);
    return status;
}
