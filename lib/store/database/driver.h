/* What database.c needs of SQLite and of PostgreSQL. */
#pragma once

#include "base/map.h"
#include "store/database/database.h"

enum { MAX_ARGUMENTS = 12 };

enum value_kind { VALUE_NULL, VALUE_INTEGER, VALUE_TEXT, VALUE_BYTES };

/* Text ends with a NUL, which its size leaves out. */
struct value {
    enum value_kind kind;
    int64_t integer;
    struct span bytes;
};

/* Each driver's own structures start with these. */
struct database {
    const struct driver *driver;
    struct map statements; /* by the hash of their text */
    enum transaction transaction;
    bool failed;
    struct error failure;
};

struct statement {
    struct database *database;
};

/* Once the transaction has failed, only rollback, finalize and close are called. */
struct driver {
    void (*begin)(struct database *);
    void (*commit)(struct database *);
    void (*rollback)(struct database *);
    void (*close)(struct database *);

    /* Returns NULL if it fails. */
    struct statement *(*prepare)(struct database *, const char *sql, const char *types);
    void (*bind)(struct statement *, const struct value *arguments, int count);
    bool (*step)(struct statement *);
    struct value (*column)(struct statement *, int column);
    void (*finalize)(void *statement);

    int64_t (*get_version)(struct database *);
    const char *set_version; /* a format for a statement */
};

/* Only the first failure of a transaction is kept. */
void database_fail(struct database *, enum error_code, const char *message);

/* Returns the database, or else closes it and gives its failure. */
struct database *database_opened(struct database *, struct error *);

/* The name of a column of a statement of SQLite's, or NULL past the last. */
const char *sqlite_column_name(struct statement *, int column);
