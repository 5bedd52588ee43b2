/*
 * A source is the files that have one schema and need one filter. An event type's view is the union
 * of its sources, joined with `traces`, which drops the rows of traces that were not selected.
 */
#include "client/views/script.h"

#include <inttypes.h>

#include "client/output/display.h"
#include "client/views/names.h"

#define CREATE_VIEW "CREATE OR REPLACE TEMPORARY VIEW "
#define SOURCE_NAME "tracewell_files_%zu"

struct source {
    size_t number;
    const char *schema_id;
    json_t *columns; /* {PATH: KIND} */
    bool is_untimed;
    json_t *only; /* or NULL */
    json_t *paths;
};

struct event_type {
    const char *name;
    ARRAY(struct source) sources;
};

struct script {
    struct buffer *out;
    const struct dialect *dialect;
    ARRAY(struct event_type) types;
    size_t source_count;
    json_t *taken_names;
};

static json_t *nameable_columns(const char *type, json_t *columns)
{
    json_t *kept = json_object(), *kind;
    const char *path;

    json_object_foreach (columns, path, kind)
        if (json_is_string(kind) && path_is_nameable(path, columns))
            json_object_set(kept, path, kind);
        else
            notice("warning: %s of %s was left out: SQL cannot name it", path, type);
    return kept;
}

static struct source *find_source(struct script *script, json_t *file, json_t *schemas)
{
    const char *name = json_string_at(file, "type") ?: "",
               *id = json_string_at(file, "schema") ?: "";
    json_t *only = json_object_get(file, "only"), *schema = json_object_get(schemas, id);

    if (!script->types.count ||
        strcmp(script->types.items[script->types.count - 1].name, name) != 0)
        array_push(&script->types)->name = name;
    struct event_type *type = &script->types.items[script->types.count - 1];

    array_each (source, &type->sources)
        if (strcmp(source->schema_id, id) == 0 &&
            (source->only == only || json_equal(source->only, only)))
            return source;
    struct source *source = array_push(&type->sources);

    *source = (struct source){
        .number = ++script->source_count,
        .schema_id = id,
        .columns = nameable_columns(name, json_object_get(schema, "columns")),
        .is_untimed = json_is_true(json_object_get(schema, "untimed")),
        .only = only,
        .paths = json_array(),
    };
    return source;
}

static void put_text_or_null(struct script *script, const char *text)
{
    if (text)
        script->dialect->put_text(script->out, text);
    else
        put_format(script->out, "CAST(NULL AS %s)", script->dialect->type_names[VALUE_TEXT]);
}

static void put_trace(struct script *script, json_t *trace, bool is_complete)
{
    static const char *const texts[] = {"id", "name", "host", "format", "state", "clock"};
    static const char *const documents[] = {"labels", "loss"};
    json_t *offset = json_object_get(trace, "wall_offset");
    struct buffer *out = script->out, json = {};

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        put_text_or_null(script, json_string_at(trace, texts[i]));
        put_string(out, ", ");
    }
    for (size_t i = 0; i < COUNT_OF(documents); i++) {
        json.size = 0;
        put_json(&json, json_object_get(trace, documents[i]) ?: json_null(), false);
        put_text_or_null(script, buffer_string(&json));
        put_string(out, ", ");
    }
    if (json_is_null(offset))
        put_string(out, "NULL");
    else
        put_signed_decimal(out, integer_of(offset));
    put_string(out, is_complete ? ", true" : ", false");
    buffer_free(&json);
}

static void put_traces_view(struct script *script, json_t *traces)
{
    json_t *trace;
    size_t index;

    put_format(script->out,
               CREATE_VIEW "traces AS\n"
                           "SELECT trace, name, host, %s AS labels, format, state, clock,\n"
                           "  CAST(wall_offset AS BIGINT) AS wall_offset, loss, complete\n"
                           "FROM (VALUES",
               script->dialect->labels_from_json);
    json_array_foreach (traces, index, trace) {
        put_string(script->out, index ? ",\n  (" : "\n  (");
        put_trace(script, trace,
                  strcmp(json_string_at(trace, "state") ?: "", "ready") == 0 &&
                      !json_array_size(json_object_get(trace, "loss")));
        put_byte(script->out, ')');
    }
    put_string(script->out, "\n) AS t(trace, name, host, format, state, clock, labels, loss, "
                            "wall_offset, complete);\n\n");
}

static void put_sources(struct script *script)
{
    put_string(script->out, script->dialect->before_sources);
    array_each (type, &script->types) {
        array_each (source, &type->sources) {
            char *name = string_format(SOURCE_NAME, source->number);

            json_decref(name_claim(script->taken_names, name));
            put_format(script->out, CREATE_VIEW "%s", name);
            script->dialect->put_source(script->out, source->paths, source->columns);
            put_string(script->out, ";\n");
            free(name);
        }
    }
    put_string(script->out, script->dialect->after_sources);
}

/* A dot separates a path's parts. */
static void put_quoted(struct script *script, const char *path)
{
    char quote = script->dialect->quote;

    put_byte(script->out, quote);
    for (; *path; path++)
        if (*path == '.')
            put_format(script->out, "%c.%c", quote, quote);
        else
            put_byte(script->out, *path);
    put_byte(script->out, quote);
}

static struct column_type united_type(const struct event_type *type, const char *path,
                                      const json_t *any_kind)
{
    struct column_type united = column_type_of(json_string_value(any_kind));

    array_each (source, &type->sources)
        if (json_string_at(source->columns, path))
            united =
                column_type_unite(united, column_type_of(json_string_at(source->columns, path)));
    return united;
}

static void put_filter(struct script *script, json_t *only)
{
    const char *separator = "\n  WHERE f.trace IN (";
    json_t *entry;
    size_t index;

    json_array_foreach (only, index, entry) {
        put_string(script->out, separator);
        put_text_or_null(script, json_string_at(entry, "trace"));
        separator = ", ";
    }
    put_byte(script->out, ')');
    separator = " AND CASE f.trace";
    json_array_foreach (only, index, entry) {
        if (!json_object_get(entry, "from"))
            continue;
        put_format(script->out, "%s WHEN ", separator);
        put_text_or_null(script, json_string_at(entry, "trace"));
        put_format(script->out, " THEN f.ts >= %" PRId64,
                   integer_of(json_object_get(entry, "from")));
        separator = "";
    }
    put_string(script->out, *separator ? "" : " ELSE true END");
}

static void put_select(struct script *script, const struct event_type *type,
                       const struct source *source, json_t *columns, json_t *names)
{
    const char *path;
    json_t *kind;

    put_string(script->out, "  SELECT f.trace");
    json_object_foreach (columns, path, kind) {
        bool has_column = json_object_get(source->columns, path) &&
                          !(source->is_untimed && strcmp(path, "ts") == 0);

        put_string(script->out, has_column ? ",\n    CAST(f." : ",\n    CAST(NULL");
        if (has_column)
            put_quoted(script, path);
        put_string(script->out, " AS ");
        put_column_type(script->out, script->dialect, united_type(type, path, kind));
        put_string(script->out, ") AS ");
        put_quoted(script, json_string_at(names, path));
    }
    put_format(script->out, "\n  FROM " SOURCE_NAME " f", source->number);
    if (source->only)
        put_filter(script, source->only);
}

static void put_type_view(struct script *script, const struct event_type *type)
{
    json_t *view = name_claim(script->taken_names, type->name), *columns = json_object();

    array_each (source, &type->sources)
        json_object_update(columns, source->columns);
    json_t *names = names_of_columns(columns);

    put_string(script->out, "\n" CREATE_VIEW);
    put_quoted(script, json_string_value(view));
    put_string(script->out, " AS\nSELECT e.*, e.ts + t.wall_offset AS time, ");
    put_text_or_null(script, type->name);
    put_string(script->out, " AS type, t.host, t.labels FROM (\n");
    array_each (source, &type->sources) {
        put_string(script->out, source == type->sources.items ? "" : "\n  UNION ALL\n");
        put_select(script, type, source, columns, names);
    }
    put_string(script->out, "\n) e JOIN traces t ON t.trace = e.trace;\n");
    json_decref(names);
    json_decref(columns);
    json_decref(view);
}

void put_views(struct buffer *out, const struct dialect *dialect, const char *root, json_t *tables)
{
    struct script script = {out, dialect, .taken_names = json_pack("{sn}", "traces")};
    json_t *file;
    size_t index;

    json_array_foreach (json_object_get(tables, "files"), index, file)
        json_array_append_new(find_source(&script, file, json_object_get(tables, "schemas"))->paths,
                              json_sprintf("%s/%s", root, json_string_at(file, "path") ?: ""));
    put_traces_view(&script, json_object_get(tables, "traces"));
    put_sources(&script);
    array_each (type, &script.types) {
        put_type_view(&script, type);
        array_each (source, &type->sources) {
            json_decref(source->columns);
            json_decref(source->paths);
        }
        free(type->sources.items);
    }
    free(script.types.items);
    json_decref(script.taken_names);
}
