#include "table/schema.h"

#include <xxhash.h>

static const char *const kind_names[CELL_KIND_COUNT] = {
    [CELL_INT] = "int",   [CELL_UINT] = "uint", [CELL_ADDRESS] = "address",
    [CELL_REAL] = "real", [CELL_TEXT] = "text", [CELL_JSON] = "json",
};

const char *cell_kind_name(enum cell_kind kind)
{
    return kind_names[kind];
}

static const char *keep(struct schema *schema, struct span string)
{
    struct buffer repaired = {};

    put_utf8(&repaired, span_to_nul(string));
    const char *copy = arena_copy(&schema->strings, repaired.bytes, repaired.size);

    buffer_free(&repaired);
    return copy;
}

struct schema *schema_new(const char *type, struct span definition)
{
    struct schema *schema = allocate(1, sizeof *schema);

    schema->type = keep(schema, span_of_string(type));
    schema->definition = keep(schema, definition);
    schema_add(schema, nullptr, "ts", (struct column){.kind = CELL_INT});
    schema_add(schema, nullptr, "stream", (struct column){.kind = CELL_INT});
    schema_add(schema, nullptr, "tie", (struct column){.kind = CELL_INT});
    return schema;
}

struct schema *schema_copy(const struct schema *schema)
{
    struct schema *copy = schema_new(schema->type, span_of_string(schema->definition));

    copy->is_side_band = schema->is_side_band;
    copy->is_untimed = schema->is_untimed;
    for (size_t i = ORDER_COLUMN_COUNT; i < schema->columns.count; i++)
        schema_add(copy, nullptr, schema->columns.items[i].path, schema->columns.items[i]);
    return copy;
}

void schema_free(struct schema *schema)
{
    if (!schema)
        return;
    free(schema->columns.items);
    arena_clear(&schema->strings);
    free(schema);
}

size_t schema_add(struct schema *schema, const char *parent, const char *name, struct column column)
{
    struct buffer path = {};

    put_format(&path, "%s%s%s", parent ? parent : "", parent ? "." : "", name);
    while (schema_find(schema, buffer_string(&path)) >= 0) /* some formats repeat a field's name */
        put_byte(&path, '_');
    column.path = keep(schema, buffer_span(&path));
    *array_push(&schema->columns) = column;
    buffer_free(&path);
    return schema->columns.count - 1;
}

int schema_find(const struct schema *schema, const char *path)
{
    for (size_t i = 0; i < schema->columns.count; i++)
        if (strcmp(schema->columns.items[i].path, path) == 0)
            return (int)i;
    return -1;
}

uint64_t schema_id(const struct schema *schema)
{
    struct buffer all = {};

    put_format(&all, "%s%c%s%c%d%d", schema->type, 0, schema->definition, 0, schema->is_side_band,
               schema->is_untimed);
    array_each (column, &schema->columns) {
        put_string(&all, column->path);
        put_bytes(&all, (uint8_t[]){0, column->kind, column->optional, column->list}, 4);
    }
    uint64_t id = XXH3_64bits(all.bytes, all.size);

    buffer_free(&all);
    return id;
}

json_t *schema_to_json(const struct schema *schema)
{
    json_t *columns = json_array();

    for (size_t i = ORDER_COLUMN_COUNT; i < schema->columns.count; i++) {
        const struct column *column = &schema->columns.items[i];

        json_array_append_new(columns, json_pack("[ssbb]", column->path, kind_names[column->kind],
                                                 column->optional, column->list));
    }
    return json_pack("{ss ss sb sb so}", "type", schema->type, "definition", schema->definition,
                     "side_band", schema->is_side_band, "untimed", schema->is_untimed, "columns",
                     columns);
}

static bool add_from_json(struct schema *schema, json_t *description)
{
    const char *path, *kind_name;
    int optional, list;

    if (json_unpack(description, "[ssbb]", &path, &kind_name, &optional, &list))
        return false;
    for (int kind = 0; kind < CELL_KIND_COUNT; kind++)
        if (strcmp(kind_names[kind], kind_name) == 0)
            return schema_add(schema, nullptr, path,
                              (struct column){nullptr, kind, optional, list});
    return false;
}

struct schema *schema_from_json(const json_t *description)
{
    const char *type = json_string_at(description, "type");
    const char *definition = json_string_at(description, "definition");
    size_t index;
    json_t *column;

    if (!type || !definition)
        return nullptr;
    struct schema *schema = schema_new(type, span_of_string(definition));

    schema->is_side_band = json_is_true(json_object_get(description, "side_band"));
    schema->is_untimed = json_is_true(json_object_get(description, "untimed"));
    json_array_foreach (json_object_get(description, "columns"), index, column) {
        if (!add_from_json(schema, column)) {
            schema_free(schema);
            return nullptr;
        }
    }
    return schema;
}

size_t path_shared_parents(const char *a, const char *b)
{
    size_t shared = 0;

    for (; *a && *a == *b; a++, b++)
        shared += *a == '.';
    return shared;
}

size_t path_parent_count(const char *path)
{
    return path_shared_parents(path, path);
}

struct span path_component(const char *path, size_t depth)
{
    while (depth--)
        path += strcspn(path, ".") + 1;
    return span_of(path, strcspn(path, "."));
}
