#include "query/event_text.h"

#include "base/clock.h"
#include "query/stack_reader.h"

enum { TASK_WIDTH = 22, LEAST_TYPE_WIDTH = 20 };

#define FIELDS "fields."
#define SYMBOLIC "symbolic."

/* A column that the schema lacks is -1. */
struct field {
    const struct text *label;
    int recorded, symbolic;
};

struct layout {
    int cpu, comm, tid, stack;
    const struct text *type;
    ARRAY(struct field) fields;
    struct arena memory;
};

static void free_layout(void *item)
{
    struct layout *layout = item;

    free(layout->fields.items);
    arena_clear(&layout->memory);
    free(layout);
}

void event_text_clear(struct event_text *text)
{
    map_clear(&text->layouts, free_layout);
    buffer_free(&text->scratch);
}

static const struct text *keep_printable(struct layout *layout, const char *name,
                                         const char *ending)
{
    struct buffer spelled = {};

    put_printable(&spelled, span_of_string(name));
    put_string(&spelled, ending);
    const struct text *kept = text_new(&layout->memory, buffer_span(&spelled));

    buffer_free(&spelled);
    return kept;
}

static int find_under(const struct schema *schema, const char *parent, const char *name)
{
    char *path = string_format("%s%s", parent, name);
    int index = schema_find(schema, path);

    free(path);
    return index;
}

/* A field's name for its value takes its place. ftrace's "caller" says what the stack does. */
static void add_field(struct layout *layout, const struct schema *schema, int index)
{
    const char *path = schema->columns.items[index].path, *name = strchrnul(path, '.') + 1;

    if (!path_shared_parents(path, FIELDS) && !path_shared_parents(path, SYMBOLIC))
        return;
    int recorded = find_under(schema, FIELDS, name);

    if ((recorded < 0 || recorded == index) && (layout->stack < 0 || strcmp(name, "caller") != 0))
        *array_push(&layout->fields) = (struct field){keep_printable(layout, name, "="), recorded,
                                                      find_under(schema, SYMBOLIC, name)};
}

static struct layout *find_layout(struct event_text *text, const struct schema *schema)
{
    struct layout *layout = map_get(&text->layouts, (uintptr_t)schema);

    if (layout)
        return layout;
    map_put(&text->layouts, (uintptr_t)schema, layout = allocate(1, sizeof *layout));
    *layout = (struct layout){schema_find(schema, "cpu"), schema_find(schema, "task.comm"),
                              schema_find(schema, "task.tid"), schema_find(schema, "stack")};
    layout->type = keep_printable(layout, schema->type, "");
    for (int i = ORDER_COLUMN_COUNT; i < (int)schema->columns.count; i++)
        add_field(layout, schema, i);
    return layout;
}

static struct value value_in(const struct run *run, int column)
{
    return column < 0 ? (struct value){VALUE_NULL} : series_at(&run->columns[column], run->row);
}

static void put_plain(struct buffer *out, struct value value)
{
    if (value.is_list)
        put_value_json(out, value, false);
    else if (value_points_to_text(value))
        put_printable(out, text_span(cell_text(value.bits)));
    else if (value.kind)
        put_scalar(out, value);
    else
        put_byte(out, '-');
}

/* Pads what was written since `start`. */
static void pad(struct buffer *out, size_t start, size_t width)
{
    put_repeated(out, ' ', width - MIN(out->size - start, width));
}

static void put_heading(struct event_text *text, const struct run *run, struct buffer *out)
{
    const struct layout *layout = run->layout;

    put_seconds(out, run->position.key[COLUMN_TS]);
    put_string(out, " [");
    put_plain(out, value_in(run, layout->cpu));
    put_string(out, "] ");
    size_t start = out->size;

    put_plain(out, value_in(run, layout->comm));
    put_byte(out, '/');
    put_plain(out, value_in(run, layout->tid));
    pad(out, start, TASK_WIDTH);
    put_byte(out, ' ');
    start = out->size;
    put_span(out, text_span(layout->type));
    text->type_width = MAX(MAX(text->type_width, LEAST_TYPE_WIDTH), layout->type->size);
    pad(out, start, text->type_width);
}

static void put_stack(struct event_text *text, const struct text *stack, struct buffer *out)
{
    struct reader r = stack_reader_over(stack);

    for (struct frame_spelling frame; stack_read_frame(&r, &frame);) {
        text->scratch.size = 0;
        put_unescaped(&text->scratch, frame.symbol.bytes ? frame.symbol : frame.address);
        put_string(out, "\n        ");
        put_printable(out, buffer_span(&text->scratch));
    }
}

void put_event_text(struct event_text *text, struct run *run, struct buffer *out)
{
    const struct layout *layout =
        run->layout ? run->layout : (run->layout = find_layout(text, run->slice.source->schema));
    struct value stack = value_in(run, layout->stack);

    put_heading(text, run, out);
    array_each (field, &layout->fields) {
        struct value value = value_in(run, field->symbolic);

        if (!value.kind && !(value = value_in(run, field->recorded)).kind)
            continue;
        put_byte(out, ' ');
        put_span(out, text_span(field->label));
        put_plain(out, value);
    }
    if (stack.kind == VALUE_JSON)
        put_stack(text, cell_text(stack.bits), out);
    put_byte(out, '\n');
}
