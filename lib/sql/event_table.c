#include "sql/event_table.h"

#include <ctype.h>

#include "query/selector.h"
#include "sql/access.h"
#include "sql/folding.h"

#define PAYLOAD "fields."

static const struct sql_column shared_columns[] = {
    [SQL_COLUMN_TS] = {"ts", {REFERENCE_STORED, "ts", "ts"}, VALUE_INT},
    [SQL_COLUMN_TIME] = {"time", {REFERENCE_TIME}, VALUE_TIME},
    [SQL_COLUMN_WEIGHT] = {WEIGHT_COLUMN, .is_hidden = true},
    {"trace", {REFERENCE_TRACE}, VALUE_TEXT},
    {"host", {REFERENCE_HOST}, VALUE_TEXT},
    {"type", {REFERENCE_TYPE}, VALUE_TEXT},
};

/* These are there whatever was recorded, so that one statement serves every tracer. */
static const struct column usual_columns[] = {
    {"cpu", CELL_INT}, {"task.pid", CELL_INT}, {"task.tid", CELL_INT}, {"task.comm", CELL_TEXT}};

static bool is_taken(const struct event_table *table, const char *name)
{
    array_each (column, &table->columns)
        if (strcasecmp(column->name, name) == 0)
            return true;
    return false;
}

/* As in queries, with an underscore for whatever would need quotes. */
static const char *choose_name(struct event_table *table, const char *path)
{
    struct buffer name = {};

    for (const char *wanted = reference_name_of(path);; wanted = path) {
        for (name.size = 0; wanted[name.size];) {
            unsigned char c = wanted[name.size];

            put_byte(&name, isalnum(c) || c >= 0x80 ? c : '_');
        }
        if (wanted == path || (name.size && !is_taken(table, buffer_string(&name))))
            break;
    }
    while (is_taken(table, buffer_string(&name)))
        put_byte(&name, '_');
    const char *kept = arena_copy(&table->memory, name.bytes, name.size);

    buffer_free(&name);
    return kept;
}

/* Notes each path's kind, or VALUE_NULL where there are several. */
static void note_kinds(json_t *kinds, const struct schema *schema)
{
    for (size_t i = ORDER_COLUMN_COUNT; i < schema->columns.count; i++) {
        const struct column *column = &schema->columns.items[i];
        enum value_kind kind = column->list ? VALUE_JSON : value_kind_of(column);
        json_t *known = json_object_get(kinds, column->path);

        if (!known || json_integer_value(known) != kind)
            json_object_set_new(kinds, column->path, json_integer(known ? VALUE_NULL : kind));
    }
}

/* A hidden column is declared only if it is named, since SQLite takes 2,000 at most. */
static void add_column(struct event_table *table, const char *path, enum value_kind kind,
                       bool is_hidden)
{
    const char *name = choose_name(table, path);

    if (is_hidden && !tokens_mention(&table->session->tokens, name))
        return;
    path = arena_copy(&table->memory, path, strlen(path));
    *array_push(&table->columns) =
        (struct sql_column){name, reference_of_path(path), kind, is_hidden};
}

static void add_stored_columns(struct event_table *table)
{
    json_t *kinds = json_object(), *kind;
    const char *path;

    array_each (schema, &table->session->scan->schemas)
        note_kinds(kinds, *schema);
    for (size_t i = 0; i < COUNT_OF(usual_columns); i++) {
        kind = json_object_get(kinds, usual_columns[i].path);
        add_column(table, usual_columns[i].path,
                   kind ? json_integer_value(kind) : value_kind_of(&usual_columns[i]), false);
        json_object_del(kinds, usual_columns[i].path);
    }
    *array_push(&table->columns) =
        (struct sql_column){"fields", {REFERENCE_STORED}, VALUE_JSON, table->type};
    for (int is_payload = 0; is_payload <= 1;
         is_payload++) /* a field's name yields to the others */
        json_object_foreach (kinds, path, kind)
            if (is_payload == (strncmp(path, PAYLOAD, strlen(PAYLOAD)) == 0))
                add_column(table, path, json_integer_value(kind), !table->type);
    json_decref(kinds);
}

static void add_labels(struct event_table *table)
{
    json_t *labels = json_object(), *value;
    const char *key;

    array_each (view, &table->session->scan->snapshot.views)
        json_object_update(labels, json_object_get(view->trace->description, "labels"));
    json_object_foreach (labels, key, value) {
        char *path = string_format("labels.%s", key);

        add_column(table, path, VALUE_TEXT, true);
        free(path);
    }
    json_decref(labels);
}

static double count_rows(const struct event_table *table)
{
    double rows = 1;

    array_each (view, &table->session->scan->snapshot.views)
        array_each (part, &view->parts)
            rows += type_matches(table->type, part->source->schema) ? (double)part->rows : 0;
    return rows;
}

struct event_table *event_table_new(struct session *session, const char *name, struct error *err)
{
    struct event_table *table = allocate(1, sizeof *table);

    table->session = session;
    table->name = name;
    table->type = strcasecmp(name, "events") == 0 ? nullptr : table->name;
    if (scan_select_types(session->scan, table->type, err)) {
        free(table);
        return nullptr;
    }
    for (size_t i = 0; i < COUNT_OF(shared_columns); i++)
        *array_push(&table->columns) = shared_columns[i];
    add_stored_columns(table);
    add_labels(table);
    table->row_estimate = count_rows(table);
    return table;
}

void event_table_free(struct event_table *table)
{
    if (!table)
        return;
    array_each (access, &table->accesses)
        access_free(*access);
    free(table->accesses.items);
    free(table->columns.items);
    free(table->groups.items);
    map_clear(&table->group_numbers, nullptr);
    arena_clear(&table->memory);
    free(table);
}
