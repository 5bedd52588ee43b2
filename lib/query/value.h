/* Values in answers: how they compare and how they are written. */
#pragma once

#include "table/chunk.h"

enum value_kind {
    VALUE_NULL,
    VALUE_INT,
    VALUE_UINT,
    VALUE_ADDRESS,
    VALUE_TIME, /* nanoseconds since 1970 */
    VALUE_WIDE, /* points to a struct wide */
    VALUE_REAL, /* the bits of a double */
    VALUE_TEXT, /* points to a struct text, as do lists and VALUE_JSON */
    VALUE_JSON,
};

struct value {
    enum value_kind kind;
    bool is_list;
    uint64_t bits;
};

/* A signed 128-bit integer, so that a sum is exact. */
struct wide {
    uint64_t low;
    int64_t high;
};

static inline bool kind_is_integer(enum value_kind kind)
{
    return kind >= VALUE_INT && kind <= VALUE_TIME;
}

static inline bool value_is_negative(struct value value)
{
    return (value.kind == VALUE_INT || value.kind == VALUE_TIME) && (int64_t)value.bits < 0;
}

static inline bool value_points_to_text(struct value value)
{
    return value.is_list || value.kind >= VALUE_TEXT;
}

/* Adds integer * times. */
static inline void wide_add(struct wide *sum, struct value integer, uint32_t times)
{
    uint64_t low = integer.bits * times;
    uint64_t carried =
        ((integer.bits >> 32) * times + ((integer.bits & UINT32_MAX) * times >> 32)) >> 32;

    sum->low += low;
    sum->high +=
        (int64_t)carried + (sum->low < low) - (value_is_negative(integer) ? (int64_t)times : 0);
}

static inline struct wide wide_negate(struct wide wide)
{
    return (struct wide){-wide.low, ~wide.high + !wide.low};
}

double wide_to_double(struct wide);

/* The bits of an integer's greatest multiple of `width` that does not exceed it. */
static inline uint64_t value_round_down(struct value value, uint64_t width)
{
    return value.bits -
           (value_is_negative(value) ? width - 1 - ~value.bits % width : value.bits % width);
}

/* Decimal, 0x hexadecimal or 0 octal, as the kernel reads them; a real; or else null. */
struct value value_parse(const char *);

struct wide value_as_wide(struct value);
double value_as_real(struct value);
struct value value_of_real(double);
struct value value_of_text(const struct text *);

/* Numbers by value, whatever their kind; then text, by its bytes; then lists; then null. */
int value_compare(struct value, struct value);

/* Any value but text and lists, with no quotes. */
void put_scalar(struct buffer *, struct value);

void put_value_json(struct buffer *, struct value, bool quote_integers);

/* Copies JSON, with its integers in quotes. */
void put_with_quoted_integers(struct buffer *, const char *json);

/* Text that a spreadsheet would take for a formula gets an apostrophe in front. */
void put_value_csv(struct buffer *, struct value);
void put_csv_text(struct buffer *, struct span);

/* A column of one row group, stored or computed. */
struct series {
    struct vector vector;
    enum value_kind kind;
    bool is_list, is_optional;
};

enum value_kind value_kind_of(const struct column *);

static inline struct series series_all_null()
{
    static const uint64_t null = CELL_NULL;

    return (struct series){{codes_all_zero(), &null, 1}, VALUE_NULL, .is_optional = true};
}

static inline struct value series_value(const struct series *series, size_t code)
{
    uint64_t cell = series->vector.cells[code];

    if (series->is_optional && cell == CELL_NULL)
        return (struct value){VALUE_NULL};
    return (struct value){series->kind, series->is_list, cell};
}

static inline struct value series_at(const struct series *series, size_t row)
{
    return series_value(series, series->vector.codes[row]);
}
