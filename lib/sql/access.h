/* What one use of a table leaves to the scan. SQLite checks each condition again. */
#pragma once

#include "sql/event_table.h"

enum { MAX_CONDITIONS = 32 };

struct condition {
    int column;
    unsigned char op; /* SQLITE_INDEX_CONSTRAINT_... */
    bool is_list;     /* the value is all of an IN's */
    bool varies;      /* as in a join */
};

enum row_order { ROWS_UNORDERED, ROWS_BY_TS, ROWS_BY_TS_DESCENDING };

struct access {
    struct event_table *table;
    struct condition conditions[MAX_CONDITIONS]; /* one for each of a run's values */
    size_t condition_count;

    /* Columns that are compared with varying values for equality, or else that rows go by. */
    int keys[MAX_GROUP_KEYS];
    size_t key_count;
    bool goes_by_keys;
    enum row_order order; /* of the rows with equal keys */

    bool has_run;
    struct lookup *lookup;
};

/* SQLite's xBestIndex. The index number is the access's place in table->accesses. */
int access_choose(sqlite3_vtab *, sqlite3_index_info *);
void access_free(struct access *);

/* From `from` to before `to`, which includes the end if it is INT64_MAX. */
struct ts_range {
    int64_t from, to;
};

/* What a run's conditions on ts allow. */
struct ts_range access_ts_range(const struct access *, sqlite3_value **);

/* A run's values for the keys, or false if SQLite would convert one to compare it. */
bool access_keys(const struct access *, sqlite3_value **, struct arena *, struct value *keys);

/*
 * Appends the row groups that may pass, with a filter that lives in the arena. Conditions that
 * vary count only `with_varying`.
 */
int access_narrow(const struct access *, sqlite3_value **, bool with_varying, struct arena *,
                  struct candidates *, struct error *);
