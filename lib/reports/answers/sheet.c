#include "reports/answers/sheet.h"

#include <math.h>

struct sheet sheet_begin(struct report_run *run, const char *name, const char *title)
{
    struct sheet sheet = {.columns = json_array(), .rows = json_array()};

    sheet.table =
        json_pack("{ss so so so si}", "name", name, "title", json_text(span_of_string(title)),
                  "columns", sheet.columns, "rows", sheet.rows, "row_count", 0);
    json_array_append_new(run->tables, sheet.table);
    return sheet;
}

json_t *sheet_add_column(struct sheet *sheet, struct span name, const char *type, bool is_key)
{
    json_t *column = json_pack("{so ss sb}", "name", json_text(name), "type", type, "key", is_key);

    json_array_append_new(sheet->columns, column);
    return column;
}

void sheet_add_columns(struct sheet *sheet, const char *list)
{
    char *copy = string_copy(list);

    for (char *rest = copy, *type; (type = strsep(&rest, " "));) {
        char mark = *type;
        const char *name = strsep(&type, ":") + (mark == '*' || mark == '~');
        json_t *column = sheet_add_column(sheet, span_of_string(name), type, mark == '*');

        if (mark == '~')
            json_object_set_new(column, "statistic", json_true());
    }
    free(copy);
}

void sheet_put(struct sheet *sheet, json_t *cell)
{
    size_t rows = json_array_size(sheet->rows);
    json_t *row = json_array_get(sheet->rows, rows - 1);

    if (!row || json_array_size(row) == json_array_size(sheet->columns)) {
        json_t *row_count = json_object_get(sheet->table, "row_count");

        json_array_append_new(sheet->rows, row = json_array());
        json_integer_set(row_count, MAX(json_integer_value(row_count), (json_int_t)rows + 1));
    }
    json_array_append_new(row, cell);
}

void sheet_put_count(struct sheet *sheet, uint64_t count)
{
    sheet_put(sheet, json_integer((json_int_t)MIN(count, INT64_MAX)));
}

void sheet_put_text(struct sheet *sheet, const struct text *text)
{
    sheet_put(sheet, text ? json_text(text_span(text)) : json_null());
}

void sheet_put_id(struct sheet *sheet, int64_t id)
{
    sheet_put(sheet, id == NOT_RECORDED ? json_null() : json_integer(id));
}

void sheet_put_ratio(struct sheet *sheet, uint64_t part, uint64_t whole, double scale)
{
    sheet_put(sheet, whole ? json_real(round((double)part / (double)whole * scale * 1e4) / 1e4)
                           : json_null());
}
