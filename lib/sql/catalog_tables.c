/* The tables that describe the selection. They are small, so they are ordinary ones. */
#include "base/clock.h"
#include "query/describe.h"
#include "sql/convert.h"
#include "sql/event_table.h"

static int list_traces(struct session *session, json_t *rows, struct error *err)
{
    array_each (view, &session->scan->snapshot.views) {
        json_t *trace = describe_trace(view);

        if (view_wall_offset(view) != TIME_UNKNOWN)
            json_object_set_new(trace, "wall_offset", json_integer(view_wall_offset(view)));
        json_array_append_new(rows, trace);
    }
    return 0;
}

static int list_columns(struct session *session, json_t *rows, struct error *err)
{
    json_t *types = json_pack("{sn}", "events"), *unused;
    const char *type;

    array_each (view, &session->scan->snapshot.views)
        array_each (part, &view->parts)
            json_object_set_new(types, part->source->schema->type, json_null());
    json_object_foreach (types, type, unused) {
        struct event_table *table = event_table_new(session, type, err);

        if (!table)
            break;
        array_each (column, &table->columns)
            if (!column->is_hidden)
                json_array_append_new(rows,
                                      json_pack("{ss ss ss}", "table", type, "name", column->name,
                                                "type", declared_type(column->kind)));
        event_table_free(table);
    }
    json_decref(types);
    return type ? -1 : 0;
}

static const struct {
    const char *name;
    int (*list)(struct session *, json_t *rows, struct error *);
    const char *create, *insert; /* the latter is given the rows as JSON */
} tables[] = {
    {"traces", list_traces,
     "CREATE TABLE traces(trace TEXT PRIMARY KEY, name TEXT, host TEXT, labels JSON TEXT,"
     " format TEXT, state TEXT, created TEXT, events INT, first_ts INT, last_ts INT, clock TEXT,"
     " wall_offset INT, byte_order TEXT, word_size INT, loss JSON TEXT, recorder JSON TEXT)",
     "INSERT INTO traces SELECT value->>'id', value->>'name', value->>'host', value->'labels',"
     " value->>'format', value->>'state', value->>'created', value->>'events', value->>'start',"
     " value->>'end', value->>'clock', value->>'wall_offset', value->>'byte_order',"
     " value->>'word_size', value->'loss', value->'recorder' FROM json_each(?)"},
    {"columns", list_columns, "CREATE TABLE columns(table_name TEXT, name TEXT, type TEXT)",
     "INSERT INTO columns SELECT value->>'table', value->>'name', value->>'type'"
     " FROM json_each(?)"},
};

static int fill(sqlite3 *database, size_t table, const json_t *rows, struct error *err)
{
    sqlite3_stmt *insert = nullptr;
    struct buffer text = {};

    put_json(&text, rows, false);
    bool failed = sqlite3_exec(database, tables[table].create, nullptr, nullptr, nullptr) ||
                  sqlite3_prepare_v2(database, tables[table].insert, -1, &insert, nullptr) ||
                  sqlite3_bind_text(insert, 1, buffer_string(&text), -1, SQLITE_STATIC) ||
                  sqlite3_step(insert) != SQLITE_DONE;

    if (failed)
        error_set(err, E_LIMIT, "listing the %s: %s", tables[table].name, sqlite3_errmsg(database));
    sqlite3_finalize(insert);
    buffer_free(&text);
    return failed ? -1 : 0;
}

int catalog_table_add(struct session *session, const char *name, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        if (strcasecmp(tables[i].name, name) != 0)
            continue;
        json_t *rows = json_array();
        bool failed = tables[i].list(session, rows, err) || fill(session->database, i, rows, err);

        json_decref(rows);
        return failed ? -1 : 1;
    }
    return 0;
}
