#include "formats/ftrace/plan.h"

#include "formats/ftrace/print.h"
#include "formats/ftrace/subbuffer.h"
#include "table/stack_json.h"

enum { MAX_REMEMBERED_NAMES = 1 << 16 };

/* An integer, cut without a branch from the eight bytes that end with it. */
struct scalar_step {
    uint32_t column, offset;
    uint8_t shift_up, shift_down;
    uint64_t mask;
};

enum action { ACTION_NAME, ACTION_TEXT, ACTION_LIST, ACTION_MESSAGE, ACTION_STACK };

struct step {
    enum action action;
    size_t column;
    const struct field *field;

    size_t source_column;       /* of the addresses to make a stack of */
    struct scalar_step source;  /* of the value to name */
    const struct piece *pieces; /* that print the name */
    size_t piece_count;
    struct map names; /* by value */
};

struct plan {
    size_t min_size, max_size;
    ARRAY(struct scalar_step) scalars;
    ARRAY(struct step) steps;
    struct kernel *kernel;
    const struct event_type *type;
    struct text_pool names;
    struct buffer scratch;
};

static const struct text no_name;

static struct scalar_step make_scalar(const struct plan *plan, const struct field *field,
                                      size_t column)
{
    uint32_t offset = MAX(field_end(field), 8) - 8;
    uint32_t before = field->offset - offset, after = 8 - before - field->size;

    return (struct scalar_step){
        .column = column,
        .offset = offset,
        .shift_up = 8 * (plan->kernel->order == ORDER_BIG ? before : after),
        .shift_down = 64 - 8 * field->size,
        .mask = widen(UINT64_MAX, field->size, field->is_signed),
    };
}

static inline uint64_t load_scalar(const struct scalar_step *scalar, struct span payload,
                                   enum byte_order order)
{
    uint64_t word = load_uint(payload.bytes + scalar->offset, 8, order);

    return ((int64_t)(word << scalar->shift_up) >> scalar->shift_down) & scalar->mask;
}

static void add_field(struct plan *plan, const struct field *field, const char *parent,
                      const char *name, struct schema *schema)
{
    struct column column = {.kind = field->is_text      ? CELL_TEXT
                                    : field->is_address ? CELL_ADDRESS
                                    : field->is_signed  ? CELL_INT
                                                        : CELL_UINT,
                            .list = field->shape != FIELD_SCALAR && !field->is_text};

    if (field_end(field) > plan->max_size)
        return;
    size_t index = schema_add(schema, parent, name, column);

    if (field->shape == FIELD_SCALAR)
        *array_push(&plan->scalars) = make_scalar(plan, field, index);
    else
        *array_push(&plan->steps) =
            (struct step){column.list ? ACTION_LIST : ACTION_TEXT, index, .field = field};
}

/* The column that a field fills, or zero. */
static size_t column_of(const struct schema *schema, const struct field *field)
{
    char *path = string_format("fields.%s", field->name);
    int column = schema_find(schema, path);

    free(path);
    return MAX(column, 0);
}

/* The scalar field whose value the piece prints as a name, or NULL. */
static const struct field *named_field(const struct piece *piece)
{
    bool gives_name =
        piece->conversion.letter == 's' || conversion_names_symbol(&piece->conversion);
    const struct field *field = gives_name && !piece->width && !piece->precision
                                    ? expression_sole_input(piece->value)
                                    : nullptr;

    return field && field->shape == FIELD_SCALAR && !field->is_common ? field : nullptr;
}

static bool has_name_step(const struct plan *plan, const struct field *field)
{
    array_each (step, &plan->steps)
        if (step->action == ACTION_NAME && step->field == field)
            return true;
    return false;
}

static void add_derived(struct plan *plan, struct step step, const char *parent, const char *name,
                        struct schema *schema)
{
    struct column column = {.kind = step.action == ACTION_STACK ? CELL_JSON : CELL_TEXT,
                            .optional = step.action != ACTION_STACK};

    if (!(step.source_column = column_of(schema, step.field)))
        return;
    step.column = schema_add(schema, parent, name, column);
    *array_push(&plan->steps) = step;
}

/* A field's name is the first run of touching pieces that print it, as "%s%s" prints "R+". */
static void add_names(struct plan *plan, struct schema *schema)
{
    const struct piece *end = plan->type->pieces.items + plan->type->pieces.count;

    array_each (first, &plan->type->pieces) {
        struct step step = {ACTION_NAME, .field = named_field(first), .pieces = first,
                            .piece_count = 1};

        if (!step.field || has_name_step(plan, step.field))
            continue;
        while (first + step.piece_count < end && !first[step.piece_count].conversion.literal.size &&
               named_field(&first[step.piece_count]) == step.field)
            step.piece_count++;
        step.source = make_scalar(plan, step.field, 0);
        add_derived(plan, step, "symbolic", step.field->name, schema);
    }
}

static void set_size_range(struct plan *plan, size_t payload_size)
{
    plan->min_size = EVENT_MIN_SIZE;
    plan->max_size = UINT32_MAX;
    array_each (field, &plan->type->fields) {
        if (field_end(field) <= payload_size)
            plan->min_size = MAX(plan->min_size, field_end(field));
        else
            plan->max_size = MIN(plan->max_size, field_end(field) - 1);
    }
}

struct plan *plan_new(struct kernel *kernel, const struct event_type *type, size_t payload_size,
                      struct schema *schema)
{
    static const char common[] = "common_";
    struct plan *plan = allocate(1, sizeof *plan);

    plan->kernel = kernel;
    plan->type = type;
    set_size_range(plan, payload_size);
    array_each (field, &type->fields)
        if (field->is_common && strncmp(field->name, common, strlen(common)) == 0 &&
            field->offset != 0 && field->offset != COMMON_PID_OFFSET)
            add_field(plan, field, "context", field->name + strlen(common), schema);
    array_each (field, &type->fields)
        if (!field->is_common)
            add_field(plan, field, "fields", field->name, schema);
    if (type->pieces.count)
        add_names(plan, schema);
    if (type->role == ROLE_BPRINT)
        add_derived(plan, (struct step){ACTION_MESSAGE, .field = type->list}, "symbolic", "buf",
                    schema);
    if (type->role == ROLE_STACK && !type->list->is_text)
        add_derived(plan, (struct step){ACTION_STACK, .field = type->list}, nullptr, "stack",
                    schema);
    return plan;
}

void plan_free(struct plan *plan)
{
    if (!plan)
        return;
    array_each (step, &plan->steps)
        map_clear(&step->names, nullptr);
    free(plan->scalars.items);
    free(plan->steps.items);
    text_pool_clear(&plan->names);
    buffer_free(&plan->scratch);
    free(plan);
}

bool plan_fits(const struct plan *plan, size_t payload_size)
{
    return payload_size >= plan->min_size && payload_size <= plan->max_size;
}

/* The kernel ends every message with a newline, which is no part of what was said. */
static struct span without_newline(struct span text)
{
    return span_of(text.bytes, text.size - (text.size && text.bytes[text.size - 1] == '\n'));
}

static const struct text *make_name(struct plan *plan, struct step *step, struct span payload,
                                    uint64_t value)
{
    plan->scratch.size = 0;
    for (size_t i = 0; i < step->piece_count; i++)
        print_conversion(plan->kernel, &step->pieces[i], payload, &plan->scratch);
    struct span printed = without_newline(buffer_span(&plan->scratch));
    const struct text *name = !printed.size || span_starts_with(printed, span_of_string("0x"))
                                  ? &no_name
                                  : text_intern_utf8(&plan->names, printed);

    if (step->names.count == MAX_REMEMBERED_NAMES)
        map_clear(&step->names, nullptr);
    map_put(&step->names, value, name);
    return name;
}

static const struct text *make_list(struct plan *plan, const struct field *field,
                                    struct span payload, struct text_pool *texts)
{
    enum byte_order order = plan->kernel->order;
    bool is_stack = plan->type->role == ROLE_STACK && field == plan->type->list;
    struct span bytes = is_stack ? stack_addresses(plan->kernel, plan->type, payload)
                                 : field_bytes(field, payload, order);

    if (field->item_size != 8 || order != ORDER_NATIVE) {
        plan->scratch.size = 0;
        for (size_t i = 0, count = bytes.size / field->item_size; i < count; i++)
            put_uint(&plan->scratch, field_item(field, bytes, i, order), 8, ORDER_NATIVE);
        bytes = buffer_span(&plan->scratch);
    }
    bytes.size -= bytes.size % 8;

    /* make_stack() knows a stack by its number in the pool. */
    return is_stack ? text_intern(texts, bytes) : text_new(&texts->arena, bytes);
}

/* Stacks repeat, so each is spelled out once for a row group. */
static const struct text *make_stack(struct plan *plan, const struct text *addresses,
                                     struct text_pool *texts)
{
    const struct text *stack = map_get(&texts->derived, addresses->number);
    struct buffer *out = &plan->scratch;

    if (stack)
        return stack;
    out->size = 0;
    for (size_t i = 0; i < list_length(addresses); i++) {
        const struct symbol *symbol = symbols_find(&plan->kernel->symbols, list_item(addresses, i));
        struct span module =
            symbol && symbol->module.size ? symbol->module : span_of_string("[kernel]");

        put_frame_address(out, list_item(addresses, i));
        put_frame_names(out, symbol ? text_intern_utf8(&plan->names, symbol->name) : nullptr,
                        symbol ? text_intern_utf8(&plan->names, module) : nullptr, 0);
    }
    stack = stack_finish(out, texts);
    map_put(&texts->derived, addresses->number, stack);
    return stack;
}

static const struct text *run_step(struct plan *plan, struct step *step, struct span payload,
                                   const uint64_t *row, struct text_pool *texts)
{
    const struct text *name;
    struct span text;
    uint64_t value;

    switch (step->action) {
    case ACTION_NAME:
        value = load_scalar(&step->source, payload, plan->kernel->order);
        name = map_get(&step->names, value);
        name = name ? name : make_name(plan, step, payload, value);
        return name == &no_name ? nullptr : name;
    case ACTION_TEXT:
        text = span_to_nul(field_bytes(step->field, payload, plan->kernel->order));
        return text_intern_utf8(texts,
                                plan->type->role == ROLE_MARKER ? without_newline(text) : text);
    case ACTION_LIST:
        return make_list(plan, step->field, payload, texts);
    case ACTION_MESSAGE:
        plan->scratch.size = 0;
        if (!print_bprint_message(plan->kernel, plan->type, payload, &plan->scratch))
            return nullptr;
        return text_intern_utf8(texts, without_newline(buffer_span(&plan->scratch)));
    case ACTION_STACK:
        return make_stack(plan, cell_text(row[step->source_column]), texts);
    }
    return nullptr;
}

void plan_run(struct plan *plan, struct span payload, uint64_t *restrict row,
              struct text_pool *texts)
{
    enum byte_order order = plan->kernel->order;

    array_each (scalar, &plan->scalars)
        row[scalar->column] = load_scalar(scalar, payload, order);
    array_each (step, &plan->steps)
        row[step->column] = cell_of_text(run_step(plan, step, payload, row, texts));
}
