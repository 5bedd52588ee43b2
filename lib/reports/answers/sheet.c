#include "reports/answers/sheet.h"

#include <math.h>

struct sheet *sheet_begin(struct report_run *run, const char *name, const char *title)
{
    struct sheet *sheet = *array_push(&run->sheets) = allocate(1, sizeof *sheet);

    *sheet = (struct sheet){.columns = json_array(), .quote_integers = run->quote_integers};
    sheet->description = json_pack("{ss so so}", "name", name, "title",
                                   json_text(span_of_string(title)), "columns", sheet->columns);
    return sheet;
}

void sheet_free(struct sheet *sheet)
{
    json_decref(sheet->description);
    buffer_free(&sheet->rows);
    free(sheet);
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

/* Returns where the next cell goes. */
static struct buffer *next_cell(struct sheet *sheet)
{
    if (sheet->row_count && sheet->cells_in_row < json_array_size(sheet->columns)) {
        put_byte(&sheet->rows, ',');
    } else {
        put_string(&sheet->rows, sheet->row_count++ ? "],[" : "[");
        sheet->cells_in_row = 0;
    }
    sheet->cells_in_row++;
    return &sheet->rows;
}

void sheet_put(struct sheet *sheet, json_t *cell)
{
    put_json(next_cell(sheet), cell, sheet->quote_integers);
    json_decref(cell);
}

void sheet_put_count(struct sheet *sheet, uint64_t count)
{
    put_value_json(next_cell(sheet), (struct value){VALUE_UINT, false, MIN(count, INT64_MAX)},
                   sheet->quote_integers);
}

void sheet_put_string(struct sheet *sheet, struct span string)
{
    put_json_string(next_cell(sheet), string);
}

void sheet_put_text(struct sheet *sheet, const struct text *text)
{
    if (text)
        sheet_put_string(sheet, text_span(text));
    else
        sheet_put(sheet, json_null());
}

void sheet_put_id(struct sheet *sheet, int64_t id)
{
    sheet_put(sheet, id == NOT_RECORDED ? json_null() : json_integer(id));
}

void sheet_put_ratio(struct sheet *sheet, uint64_t part, uint64_t whole, double scale)
{
    enum { FOUR_PLACES = 10000 };

    if (!whole) {
        sheet_put(sheet, json_null());
        return;
    }
    struct buffer *out = next_cell(sheet);
    uint64_t scaled =
        (uint64_t)MIN(round((double)part / (double)whole * scale * FOUR_PLACES), 1e19);

    put_decimal(out, scaled / FOUR_PLACES);
    size_t point = out->size;

    put_decimal(out, FOUR_PLACES + scaled % FOUR_PLACES);
    out->bytes[point] = '.';
}

void put_sheet(struct buffer *out, const struct sheet *sheet)
{
    json_object_set_new(sheet->description, "row_count",
                        json_integer((json_int_t)MAX(sheet->row_count, sheet->unlimited_count)));
    put_json(out, sheet->description, sheet->quote_integers);
    out->size--; /* its closing brace */
    put_string(out, ",\"rows\":[");
    put_span(out, buffer_span(&sheet->rows));
    put_string(out, sheet->row_count ? "]]}" : "]}");
}
