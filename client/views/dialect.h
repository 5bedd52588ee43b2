/* What differs between the SQL of the engines that views are written for. */
#pragma once

#include "base/json.h"

/* What a column holds. VALUE_EITHER_SIGN is for one that is signed in some schemas only. */
enum value_type {
    VALUE_SIGNED,
    VALUE_UNSIGNED,
    VALUE_EITHER_SIGN,
    VALUE_REAL,
    VALUE_TEXT,
    VALUE_TYPE_COUNT
};

struct column_type {
    enum value_type value;
    bool is_list;
};

/* From a kind in /v1/tables, such as "uint[]". */
struct column_type column_type_of(const char *kind);

/* One that holds every value of both, unrounded. */
struct column_type column_type_unite(struct column_type, struct column_type);

struct dialect {
    const char *name;
    char quote; /* around a name */
    const char *type_names[VALUE_TYPE_COUNT];
    const char *around_list_type[2];
    const char *labels_from_json; /* an expression that makes a map of the column `labels` */
    const char *s3_scheme, *file_scheme;
    const char *before_sources, *after_sources;

    /* A literal that stays text whatever is in it, and has no control character. */
    void (*put_text)(struct buffer *, const char *utf8);

    /* Follows a view's name: these files, of which a missing one is an error. */
    void (*put_source)(struct buffer *, const json_t *paths, json_t *columns);
};

/* NULL if there is none. */
const struct dialect *dialect_named(const char *name);

void put_column_type(struct buffer *, const struct dialect *, struct column_type);
