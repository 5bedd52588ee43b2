#include "query/value.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>

#include "base/clock.h"

enum value_kind value_kind_of(const struct column *column)
{
    static const enum value_kind kinds[CELL_KIND_COUNT] = {
        [CELL_INT] = VALUE_INT,   [CELL_UINT] = VALUE_UINT, [CELL_ADDRESS] = VALUE_ADDRESS,
        [CELL_REAL] = VALUE_REAL, [CELL_TEXT] = VALUE_TEXT, [CELL_JSON] = VALUE_JSON,
    };

    return kinds[column->kind];
}

static struct wide magnitude(struct wide wide)
{
    return wide.high < 0 ? wide_negate(wide) : wide;
}

double wide_to_double(struct wide wide)
{
    struct wide size = magnitude(wide);

    return (wide.high < 0 ? -1 : 1) * ((double)size.high * 0x1p64 + (double)size.low);
}

struct value value_of_real(double real)
{
    struct value value = {VALUE_REAL};

    memcpy(&value.bits, &real, sizeof real);
    return value;
}

struct value value_of_text(const struct text *text)
{
    return (struct value){VALUE_TEXT, false, cell_of_text(text)};
}

struct value value_parse(const char *text)
{
    bool is_negative = *text == '-';
    char *end;

    errno = 0;
    uint64_t bits = is_negative ? (uint64_t)strtoll(text, &end, 0) : strtoull(text, &end, 0);

    if (!isdigit((unsigned char)text[is_negative]))
        return (struct value){VALUE_NULL};
    if (!*end && !errno)
        return (struct value){is_negative ? VALUE_INT : VALUE_UINT, false, bits};
    double real = strtod(text, &end);

    return *end ? (struct value){VALUE_NULL} : value_of_real(real);
}

struct wide value_as_wide(struct value value)
{
    if (value.kind == VALUE_WIDE)
        return *(const struct wide *)(uintptr_t)value.bits;
    return (struct wide){value.bits, -value_is_negative(value)};
}

double value_as_real(struct value value)
{
    double real;

    memcpy(&real, &value.bits, sizeof real);
    return value.kind == VALUE_REAL ? real : wide_to_double(value_as_wide(value));
}

static struct value item_of(struct value list, size_t index)
{
    return (struct value){list.kind, false, list_item(cell_text(list.bits), index)};
}

static int compare_lists(struct value a, struct value b)
{
    size_t left = list_length(cell_text(a.bits)), right = list_length(cell_text(b.bits));

    for (size_t i = 0; i < MIN(left, right); i++) {
        int order = value_compare(item_of(a, i), item_of(b, i));

        if (order)
            return order;
    }
    return COMPARE(left, right);
}

int value_compare(struct value a, struct value b)
{
    int left_rank = !a.kind ? 3 : a.is_list + value_points_to_text(a);
    int right_rank = !b.kind ? 3 : b.is_list + value_points_to_text(b);

    if (left_rank != right_rank || !a.kind)
        return COMPARE(left_rank, right_rank);
    if (a.is_list)
        return compare_lists(a, b);
    if (value_points_to_text(a))
        return strcmp(cell_text(a.bits)->bytes, cell_text(b.bits)->bytes);
    if (a.kind == VALUE_REAL || b.kind == VALUE_REAL)
        return COMPARE(value_as_real(a), value_as_real(b)) +
               COMPARE(!!isnan(value_as_real(a)), !!isnan(value_as_real(b)));
    struct wide left = value_as_wide(a), right = value_as_wide(b);

    return left.high != right.high ? COMPARE(left.high, right.high) : COMPARE(left.low, right.low);
}

/* Long division by ten, in halves of 32 bits. */
static void put_wide(struct buffer *out, struct wide wide)
{
    struct wide size = magnitude(wide);

    if (wide.high < 0)
        put_byte(out, '-');
    if (!size.high) {
        put_decimal(out, size.low);
        return;
    }
    uint64_t upper = (uint64_t)size.high % 10 << 32 | size.low >> 32;
    uint64_t lower = upper % 10 << 32 | (size.low & UINT32_MAX);

    put_wide(out, (struct wide){upper / 10 << 32 | lower / 10, size.high / 10});
    put_byte(out, '0' + lower % 10);
}

void put_scalar(struct buffer *out, struct value value)
{
    switch (value.kind) {
    case VALUE_INT:
        put_signed_decimal(out, (int64_t)value.bits);
        break;
    case VALUE_UINT:
        put_decimal(out, value.bits);
        break;
    case VALUE_ADDRESS:
        put_string(out, "0x");
        put_hex(out, value.bits);
        break;
    case VALUE_TIME:
        put_rfc3339(out, (int64_t)value.bits);
        break;
    case VALUE_WIDE:
        put_wide(out, value_as_wide(value));
        break;
    case VALUE_REAL:
        put_format(out, "%.17g", value_as_real(value));
        break;
    default:
        break;
    }
}

void put_with_quoted_integers(struct buffer *out, const char *json)
{
    for (size_t size; *json; json += size) {
        size_t number = strchr("-0123456789", *json) ? strspn(json, "-+.0123456789eE") : 0;
        bool is_integer = number && strspn(json, "-0123456789") == number;

        size = MAX(number, 1);
        if (*json == '"')
            for (bool is_closed = false; json[size] && !is_closed; size++) {
                is_closed = json[size] == '"';
                size += json[size] == '\\' && json[size + 1];
            }
        put_repeated(out, '"', is_integer);
        put_bytes(out, json, size);
        put_repeated(out, '"', is_integer);
    }
}

void put_value_json(struct buffer *out, struct value value, bool quote_integers)
{
    if (value.is_list) {
        put_byte(out, '[');
        for (size_t i = 0; i < list_length(cell_text(value.bits)); i++) {
            if (i)
                put_byte(out, ',');
            put_value_json(out, item_of(value, i), quote_integers);
        }
        put_byte(out, ']');
    } else if (value.kind == VALUE_TEXT) {
        put_json_string(out, text_span(cell_text(value.bits)));
    } else if (value.kind == VALUE_JSON && quote_integers) {
        put_with_quoted_integers(out, cell_text(value.bits)->bytes);
    } else if (value.kind == VALUE_JSON) {
        put_span(out, text_span(cell_text(value.bits)));
    } else if (value.kind == VALUE_REAL) {
        put_json_real(out, value_as_real(value));
    } else if (value.kind == VALUE_NULL) {
        put_string(out, "null");
    } else if (value.kind == VALUE_ADDRESS || value.kind == VALUE_TIME || quote_integers) {
        put_byte(out, '"');
        put_scalar(out, value);
        put_byte(out, '"');
    } else {
        put_scalar(out, value);
    }
}

void put_csv_text(struct buffer *out, struct span text)
{
    bool is_formula = text.size && strchr("=+-@\t\r\n", text.bytes[0]);
    bool needs_quotes = is_formula || !text.size;

    for (size_t i = 0; i < text.size; i++)
        needs_quotes |= text.bytes[i] < ' ' || text.bytes[i] == '"' || text.bytes[i] == ',' ||
                        text.bytes[i] == ';';
    if (!needs_quotes) {
        put_span(out, text);
        return;
    }
    put_string(out, is_formula ? "\"'" : "\"");
    for (size_t i = 0; i < text.size; i++)
        put_repeated(out, text.bytes[i], text.bytes[i] == '"' ? 2 : 1);
    put_byte(out, '"');
}

void put_value_csv(struct buffer *out, struct value value)
{
    struct buffer list = {};

    if (value.is_list) {
        put_value_json(&list, value, false);
        put_csv_text(out, buffer_span(&list));
        buffer_free(&list);
    } else if (value_points_to_text(value)) {
        put_csv_text(out, text_span(cell_text(value.bits)));
    } else {
        put_scalar(out, value);
    }
}
