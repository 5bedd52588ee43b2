/*
 * Values on their way to and from SQLite, whose integers are signed. An unsigned column gives its
 * bit pattern. Where a number of 2^63 or more has to be itself, it is a blob of decimal digits:
 * that sorts after every integer and in the right order.
 */
#pragma once

#include <sqlite3.h>

#include "query/value.h"

/* An integer's bits, a real, text, or a list as JSON. */
void result_cell(sqlite3_context *, struct value);

/* A number or a null, as itself. */
void result_number(sqlite3_context *, struct value);

/* A number or a null. Text is read as SQLite reads it. A VALUE_WIDE points to `room`. */
struct value number_of(sqlite3_value *, struct wide *room);

/* The type with which a column of this kind is declared, and back. */
const char *declared_type(enum value_kind);
enum value_kind declared_kind(const char *type);

/* Appends a value of the answer as JSON, in the form of its column's kind if that is known. */
void put_sql_value(struct buffer *, sqlite3_value *, enum value_kind, bool quote_integers);
