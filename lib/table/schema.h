/* The event model: an event type is a list of columns, and an event is one 64-bit cell for each. */
#pragma once

#include "base/json.h"
#include "base/text.h"

enum cell_kind {
    CELL_INT,
    CELL_UINT,
    CELL_ADDRESS,
    CELL_REAL, /* the bits of a double; such a column is never optional or a list */
    CELL_TEXT, /* the cell points to a struct text of valid UTF-8 */
    CELL_JSON, /* the same, holding a JSON value */
    CELL_KIND_COUNT
};

/* What an optional column holds where the event has no value. Only optional columns reserve it. */
constexpr uint64_t CELL_NULL = UINT64_C(1) << 63;

struct column {
    const char *path; /* "cpu", "task.comm"; columns with one parent are next to each other */
    enum cell_kind kind;
    bool optional;
    bool list; /* the cell points to a struct text whose bytes are integer cells */
};

/* Every schema begins with these. Together they order the events of a trace, without ties. */
enum { COLUMN_TS, COLUMN_STREAM, COLUMN_TIE, ORDER_COLUMN_COUNT };

struct schema {
    const char *type;
    const char *definition; /* the type as the capture describes it */
    bool is_side_band;      /* it is listed and counted only when asked for */
    bool is_untimed;        /* its ts is 0, and is not shown */
    ARRAY(struct column) columns;
    struct arena strings;
};

/* A schema with the order columns. */
struct schema *schema_new(const char *type, struct span definition);
struct schema *schema_copy(const struct schema *);
void schema_free(struct schema *);

/* Adds the column `parent`.`name`, or `name` if there is no parent, and returns its index. */
size_t schema_add(struct schema *, const char *parent, const char *name, struct column);

/* The column's index, or -1. */
int schema_find(const struct schema *, const char *path);

/* Equal schemas have equal ids, on every machine. */
uint64_t schema_id(const struct schema *);

json_t *schema_to_json(const struct schema *);
struct schema *schema_from_json(const json_t *);

const char *cell_kind_name(enum cell_kind);

/* How many leading parents two paths share: 1 for "task.tid" and "task.comm". */
size_t path_shared_parents(const char *a, const char *b);
size_t path_parent_count(const char *path);
/* The path's component at a depth from 0 to its parent count. */
struct span path_component(const char *path, size_t depth);

static inline bool column_holds_pointers(const struct column *column)
{
    return column->list || column->kind == CELL_TEXT || column->kind == CELL_JSON;
}

static inline uint64_t cell_of_text(const struct text *text)
{
    return text ? (uintptr_t)text : CELL_NULL;
}

static inline const struct text *cell_text(uint64_t cell)
{
    return (const struct text *)(uintptr_t)cell;
}

static inline size_t list_length(const struct text *list)
{
    return list->size / sizeof(uint64_t);
}

static inline uint64_t list_item(const struct text *list, size_t index)
{
    return load_uint((const uint8_t *)list->bytes + 8 * index, 8, ORDER_NATIVE);
}
