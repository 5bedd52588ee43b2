#include "query/event_json.h"

#include "base/clock.h"

enum { USES_TO_KEEP_A_SPELLING = 16 };

/* The text between the values of one schema's events, made once. */
struct layout {
    const struct schema *schema;
    const struct text *type;      /* and an empty "fields", if there are none */
    const struct text **openings; /* of each column, after the column before it */
    struct map jumps;             /* the same after a null, by both columns */
    struct arena memory;
};

static void free_layout(void *item)
{
    struct layout *layout = item;

    map_clear(&layout->jumps, nullptr);
    arena_clear(&layout->memory);
    free(layout);
}

void event_json_clear(struct event_json *json)
{
    map_clear(&json->layouts, free_layout);
}

/* Closes and opens objects on the way from one column's value to another's, or to the end. */
static const struct text *make_opening(struct layout *layout, size_t from, size_t to)
{
    const struct column *columns = layout->schema->columns.items;
    const char *path = to < layout->schema->columns.count ? columns[to].path : "";
    size_t depth = path_shared_parents(columns[from].path, path);
    struct buffer text = {};

    put_repeated(&text, '}', path_parent_count(columns[from].path) - depth);
    put_byte(&text, *path ? ',' : '}');
    for (; *path && depth <= path_parent_count(path); depth++) {
        put_json_string(&text, path_component(path, depth));
        put_string(&text, depth < path_parent_count(path) ? ":{" : ":");
    }
    const struct text *opening = text_new(&layout->memory, buffer_span(&text));

    buffer_free(&text);
    return opening;
}

static struct layout *make_layout(const struct schema *schema)
{
    struct layout *layout = allocate(1, sizeof *layout);
    struct buffer type = {};
    bool has_fields = false;

    layout->schema = schema;
    layout->openings =
        arena_allocate(&layout->memory, (schema->columns.count + 1) * sizeof(void *));
    for (size_t i = ORDER_COLUMN_COUNT; i <= schema->columns.count; i++)
        layout->openings[i] = make_opening(layout, i - 1, i);
    array_each (column, &schema->columns)
        has_fields |= path_shared_parents(column->path, "fields.") > 0;
    put_string(&type, schema->is_untimed ? "{\"type\":" : ",\"type\":");
    put_json_string(&type, span_of_string(schema->type));
    put_string(&type, has_fields ? "" : ",\"fields\":{}");
    layout->type = text_new(&layout->memory, buffer_span(&type));
    buffer_free(&type);
    return layout;
}

static struct layout *find_layout(struct event_json *json, const struct schema *schema)
{
    struct layout *layout = map_get(&json->layouts, (uintptr_t)schema);

    if (!layout)
        map_put(&json->layouts, (uintptr_t)schema, layout = make_layout(schema));
    return layout;
}

static void put_opening(struct layout *layout, size_t from, size_t to, struct buffer *out)
{
    uint64_t jump = (uint64_t)from << 32 | to;
    const struct text *opening =
        to == from + 1 ? layout->openings[to] : map_get(&layout->jumps, jump);

    if (!opening)
        map_put(&layout->jumps, jump, opening = make_opening(layout, from, to));
    put_span(out, text_span(opening));
}

static void put_times(const struct event_json *json, int64_t ts, struct buffer *out)
{
    put_string(out, "{\"ts\":");
    put_value_json(out, (struct value){VALUE_INT, false, ts}, json->quote_integers);
    if (json->wall_offset != TIME_UNKNOWN) {
        put_string(out, ",\"time\":");
        put_value_json(out, (struct value){VALUE_TIME, false, time_add(ts, json->wall_offset)},
                       false);
    }
}

/* A run's layout, and for each column with few distinct values, their text by code. */
struct spellings {
    struct layout *layout;
    const struct text **by_code[]; /* with the opening after the column before */
};

static struct spellings *make_spellings(struct event_json *json, struct run *run)
{
    const struct schema *schema = run->slice.source->schema;
    struct arena *memory = &run->slice.memory.arena;
    struct spellings *spellings =
        arena_allocate(memory, sizeof *spellings + schema->columns.count * sizeof(void *));

    spellings->layout = find_layout(json, schema);
    for (size_t i = ORDER_COLUMN_COUNT; i < schema->columns.count; i++) {
        size_t count = run->columns[i].vector.cell_count;

        if (count <= run->slice.row_count / USES_TO_KEEP_A_SPELLING)
            spellings->by_code[i] = arena_allocate(memory, count * sizeof(void *));
    }
    return spellings;
}

/* Returns the last column that is written by now. */
static inline size_t put_column(const struct event_json *json, struct run *run, size_t written,
                                size_t column, struct buffer *out)
{
    const struct spellings *spellings = run->layout;
    const struct text **known = written + 1 == column ? spellings->by_code[column] : nullptr;
    size_t code = run->columns[column].vector.codes[run->row], start = out->size;

    if (known && known[code]) {
        put_span(out, text_span(known[code]));
        return column;
    }
    struct value value = series_value(&run->columns[column], code);

    if (!value.kind)
        return written;
    put_opening(spellings->layout, written, column, out);
    put_value_json(out, value, json->quote_integers);
    if (known)
        known[code] =
            text_new(&run->slice.memory.arena, span_of(out->bytes + start, out->size - start));
    return column;
}

void put_event_json(struct event_json *json, struct run *run, struct buffer *out)
{
    const struct schema *schema = run->slice.source->schema;
    struct spellings *spellings =
        run->layout ? run->layout : (run->layout = make_spellings(json, run));
    size_t written = ORDER_COLUMN_COUNT - 1;

    if (!schema->is_untimed)
        put_times(json, run->position.key[COLUMN_TS], out);
    put_span(out, text_span(spellings->layout->type));
    for (size_t i = ORDER_COLUMN_COUNT; i < schema->columns.count; i++)
        written = put_column(json, run, written, i, out);
    put_opening(spellings->layout, written, schema->columns.count, out);
}
