/*
 * SQL over SQLite or PostgreSQL, with sticky failure: statements cannot fail, and the transaction's
 * end says if any did. Statements are written as SQLite spells them.
 */
#pragma once

#include <stdio.h>

#include "base/json.h"

struct database;
struct statement;

struct database *database_open_sqlite(const char *path, bool writable, struct error *);
/* If the connection breaks later, the next transaction makes another. */
struct database *database_open_postgres(const char *url, struct error *);
void database_close(struct database *);

/* A reader sees one snapshot. Writers take turns, even if they are on different machines. */
enum transaction {
    TO_READ,
    TO_WRITE,         /* the commit may survive only a crash of the process */
    TO_WRITE_DURABLY, /* it has reached the disk */
    TO_WRITE_OWN,     /* durably, and beside others of this kind: each keeps to rows of its own */
};

/* In PostgreSQL, the turn is the advisory lock with these keys. */
#define WRITERS_LOCK "1, 0"

void database_begin(struct database *, enum transaction);
/* Commits, or rolls back and reports the first failure. If that is the commit's, it may stand. */
int database_end(struct database *, struct error *);
void database_abandon(struct database *);

/* After CREATE TABLE: PostgreSQL leaves room in each page, so that it logs only what changes. */
#define OFTEN_UPDATED "/* often updated */"

/* A number that is kept with the tables. It is 0 until it is set. */
int64_t database_get_version(struct database *);
void database_set_version(struct database *, int version);

/*
 * Prepares a statement, and binds one argument for each letter of `types`: i is int64_t, s a
 * string, j a json_t * (either may be NULL), b a struct span.
 */
struct statement *database_query(struct database *, const char *sql, const char *types, ...);
bool database_step(struct database *, struct statement *);

/*
 * Runs a statement to its end. Returns its first value, or 0 if it gave no row. One that cannot
 * give rows costs no round trip.
 */
int64_t database_finish(struct database *, struct statement *);
#define database_run(database, ...) database_finish(database, database_query(database, __VA_ARGS__))

/* The same for a value that is JSON, which the caller owns, or NULL. */
json_t *database_finish_json(struct database *, struct statement *);
#define database_json(database, ...)                                                               \
    database_finish_json(database, database_query(database, __VA_ARGS__))

/* The same for the first value of every row, as an array of integers or strings. */
json_t *database_finish_list(struct database *, struct statement *);
#define database_list(database, ...)                                                               \
    database_finish_list(database, database_query(database, __VA_ARGS__))

/* A column of the current row, until the next call. The caller owns the JSON. */
bool column_is_null(struct statement *, int column);
int64_t column_integer(struct statement *, int column);
const char *column_string(struct statement *, int column);
struct span column_span(struct statement *, int column);
json_t *column_json(struct statement *, int column);
/* Fills a character array. Null is "". */
#define column_copy(statement, column, array)                                                      \
    snprintf(array, sizeof(array), "%s", column_string(statement, column) ?: "")

/* ---- For SQLite alone, outside a transaction ---- */

/* Empties the write-ahead log, unless a reader is in the way. */
bool database_empty_log(struct database *);

/* Writes a snapshot to a new file. */
int database_copy(struct database *, const char *path, struct error *);

/* ---- From SQLite to PostgreSQL, within a transaction of each ---- */

/* Replaces a table's rows. */
void database_copy_table(struct database *from, struct database *to, const char *table);
