/* SQLite with sticky failure: statements cannot fail, and the transaction's end says if any did. */
#pragma once

#include <sqlite3.h>
#include <stdio.h>

#include "base/json.h"

struct database;

struct database *database_open(const char *path, bool writable, struct error *);
void database_close(struct database *);

/* Outside a transaction: empties the write-ahead log, unless a reader is in the way. */
bool database_empty_log(struct database *);

/* Outside a transaction: writes a snapshot to a new file. */
int database_copy(struct database *, const char *path, struct error *);

/* Runs several statements, without arguments. */
void database_script(struct database *, const char *sql);

/* A commit that is `durable` has reached the disk. Others survive a crash of the process only. */
void database_begin(struct database *, bool durable);
/* Commits, or rolls back and reports the first failure. */
int database_end(struct database *, struct error *);
void database_abandon(struct database *);

/*
 * Prepares a statement, which must be a string literal, and binds one argument for each letter of
 * `types`: i is int64_t, s a string, j a json_t * (either may be NULL), b a struct span.
 */
sqlite3_stmt *database_query(struct database *, const char *sql, const char *types, ...);
bool database_step(struct database *, sqlite3_stmt *);

/* Runs a statement to its end. Returns its first value, or 0 if it gave no row. */
int64_t database_finish(struct database *, sqlite3_stmt *);
#define database_run(database, ...) database_finish(database, database_query(database, __VA_ARGS__))

/* The same for a value that is JSON, which the caller owns, or NULL. */
json_t *database_finish_json(struct database *, sqlite3_stmt *);
#define database_json(database, ...)                                                               \
    database_finish_json(database, database_query(database, __VA_ARGS__))

/* The same for the first value of every row, as an array of integers or strings. */
json_t *database_finish_list(struct database *, sqlite3_stmt *);
#define database_list(database, ...)                                                               \
    database_finish_list(database, database_query(database, __VA_ARGS__))

/* A column of the current row. The caller owns the JSON, which is NULL for null. */
const char *column_string(sqlite3_stmt *, int column);
struct span column_span(sqlite3_stmt *, int column);
json_t *column_json(sqlite3_stmt *, int column);
/* Fills a character array. Null is "". */
#define column_copy(statement, column, array)                                                      \
    snprintf(array, sizeof(array), "%s", column_string(statement, column) ?: "")
