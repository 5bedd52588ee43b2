#include "sql/convert.h"

enum { WIDE_DIGITS = 38 };

/* "INT" and "TEXT" in a name give a column SQLite's affinity of that kind. */
static const char *const type_names[] = {
    [VALUE_NULL] = "BLOB",           [VALUE_INT] = "INT",       [VALUE_UINT] = "UNSIGNED INT",
    [VALUE_ADDRESS] = "ADDRESS INT", [VALUE_TIME] = "TIME INT", [VALUE_WIDE] = "NUMERIC",
    [VALUE_REAL] = "REAL",           [VALUE_TEXT] = "TEXT",     [VALUE_JSON] = "JSON TEXT",
};

const char *declared_type(enum value_kind kind)
{
    return type_names[kind];
}

enum value_kind declared_kind(const char *type)
{
    for (size_t kind = 0; type && kind < COUNT_OF(type_names); kind++)
        if (strcmp(type_names[kind], type) == 0)
            return kind;
    return VALUE_NULL;
}

void result_cell(sqlite3_context *context, struct value value)
{
    struct buffer list = {};

    if (value.is_list) {
        put_value_json(&list, value, false);
        sqlite3_result_text64(context, (char *)list.bytes, list.size, free, SQLITE_UTF8);
    } else if (kind_is_integer(value.kind)) {
        sqlite3_result_int64(context, (int64_t)value.bits);
    } else if (value.kind == VALUE_REAL) {
        sqlite3_result_double(context, value_as_real(value));
    } else if (value.kind) {
        sqlite3_result_text64(context, cell_text(value.bits)->bytes, cell_text(value.bits)->size,
                              SQLITE_TRANSIENT, SQLITE_UTF8);
    }
}

void result_number(sqlite3_context *context, struct value number)
{
    if (!number.kind || number.kind == VALUE_REAL) {
        result_cell(context, number);
        return;
    }
    struct wide wide = value_as_wide(number);
    struct buffer digits = {};

    if (wide.high == -(int64_t)(wide.low >> 63)) {
        sqlite3_result_int64(context, (int64_t)wide.low);
    } else if (wide.high < 0) {
        sqlite3_result_error(context, "integer overflow", -1);
    } else {
        put_repeated(&digits, '0', WIDE_DIGITS);
        put_value_json(&digits, (struct value){VALUE_WIDE, false, (uintptr_t)&wide}, false);
        sqlite3_result_blob(context, digits.bytes + digits.size - WIDE_DIGITS, WIDE_DIGITS,
                            SQLITE_TRANSIENT);
        buffer_free(&digits);
    }
}

static bool read_wide(sqlite3_value *value, struct wide *wide)
{
    if (sqlite3_value_type(value) != SQLITE_BLOB || sqlite3_value_bytes(value) != WIDE_DIGITS)
        return false;
    const uint8_t *digits = allocated((void *)sqlite3_value_blob(value));

    *wide = (struct wide){};
    for (size_t i = 0; i < WIDE_DIGITS; i++) {
        struct value low = {VALUE_UINT, false, wide->low};

        if (digits[i] < '0' || digits[i] > '9')
            return false;
        *wide = (struct wide){digits[i] - '0', 10 * wide->high};
        wide_add(wide, low, 10);
    }
    return true;
}

struct value number_of(sqlite3_value *value, struct wide *room)
{
    int type = sqlite3_value_numeric_type(value);

    if (type == SQLITE_INTEGER)
        return (struct value){VALUE_INT, false, sqlite3_value_int64(value)};
    if (type == SQLITE_NULL)
        return (struct value){VALUE_NULL};
    if (!read_wide(value, room))
        return value_of_real(sqlite3_value_double(value));
    return room->high ? (struct value){VALUE_WIDE, false, (uintptr_t)room}
                      : (struct value){VALUE_UINT, false, room->low};
}

static void put_blob(struct buffer *out, sqlite3_value *value)
{
    const uint8_t *bytes = sqlite3_value_blob(value);

    put_byte(out, '"');
    for (int i = 0; i < sqlite3_value_bytes(value); i++)
        put_format(out, "%02x", bytes[i]);
    put_byte(out, '"');
}

/* SQL can make text of any bytes. */
static void put_text(struct buffer *out, sqlite3_value *value, bool is_json, bool quote_integers)
{
    const uint8_t *bytes = allocated((void *)sqlite3_value_text(value));
    struct buffer text = {};

    put_utf8(&text, span_of(bytes, sqlite3_value_bytes(value)));
    if (!is_json)
        put_json_string(out, buffer_span(&text));
    else if (quote_integers)
        put_with_quoted_integers(out, buffer_string(&text));
    else
        put_span(out, buffer_span(&text));
    buffer_free(&text);
}

void put_sql_value(struct buffer *out, sqlite3_value *value, enum value_kind kind,
                   bool quote_integers)
{
    int type = sqlite3_value_type(value);
    struct wide room;

    if (type == SQLITE_TEXT) {
        put_text(out, value, kind == VALUE_JSON, quote_integers);
    } else if (type == SQLITE_BLOB && !read_wide(value, &room)) {
        put_blob(out, value);
    } else {
        struct value number = number_of(value, &room);

        if (type == SQLITE_INTEGER && kind_is_integer(kind))
            number.kind = kind;
        put_value_json(out, number, quote_integers);
    }
}
