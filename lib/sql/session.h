/* One statement's run: what its tables share. */
#pragma once

#include <sqlite3.h>

#include "query/scan.h"
#include "sql/tokens.h"

struct session {
    sqlite3 *database;
    sqlite3_stmt *statement; /* as written */
    sqlite3_stmt *running;   /* the same, or its folded form */
    struct folding *folding; /* or NULL */
    bool needs_every_row;    /* for some function that it calls */
    struct scan *scan;
    struct tokens tokens;
    ARRAY(struct event_table *) tables;
    int64_t start_ms, timeout_ms;
    uint64_t scanned, matched;

    /* Why a table failed. SQLite would keep the message but not the code. */
    struct error cause;
    bool has_cause;
};

/* An empty database that can reach no file. session_close() is needed even on failure. */
int session_open(struct session *, struct scan *, int64_t timeout_ms, struct error *);
void session_close(struct session *);

/* Sets both statements, makes its tables and plans the scan. The text outlasts the session. */
int session_prepare(struct session *, const char *text, struct error *);

/* Fails with the reason for which SQLite just did. */
int session_fail(struct session *, struct error *);

/* If so, that is the session's cause. */
bool session_is_overdue(struct session *);

/* Makes a table, if this is the name of one. Returns 1 if it did, 0, or -1. */
int catalog_table_add(struct session *, const char *name, struct error *);

void functions_add(sqlite3 *);
/* Adds forms of the aggregates whose last argument says how many times a row counts. */
void functions_add_weighted(sqlite3 *);

/* Fails if the statement uses a column in a way that SQLite would get wrong without a word. */
int pitfalls_check(const struct session *, struct error *);
