/* The events of some types, as a virtual table. */
#pragma once

#include "query/grouping.h"
#include "sql/session.h"

struct sql_column {
    const char *name;
    struct reference reference; /* its path is NULL for the payload as one object */
    enum value_kind kind;       /* VALUE_NULL if types disagree, and VALUE_JSON for a list */
    bool is_hidden;
};

static inline bool sql_column_is_payload(const struct sql_column *column)
{
    return column->kind == VALUE_JSON && !column->reference.path;
}

/* The columns that every table starts with. */
enum { SQL_COLUMN_TS, SQL_COLUMN_TIME, SQL_COLUMN_WEIGHT };

struct event_table {
    sqlite3_vtab base; /* first, so that one converts to the other */
    struct session *session;
    const char *name, *type; /* a type of NULL is all */
    ARRAY(struct sql_column) columns;
    double row_estimate;
    struct candidates groups; /* once the statement is prepared */
    struct map group_numbers;
    ARRAY(struct access *) accesses;
    struct arena memory;
};

/* Describes a table: "events", or the types that its name selects. The name outlasts it. */
struct event_table *event_table_new(struct session *, const char *name, struct error *);
void event_table_free(struct event_table *);

/* Makes it known to SQLite. It must outlast the connection. */
void event_table_register(struct event_table *);
