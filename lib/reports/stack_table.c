#include "reports/stack_table.h"

#define UNKNOWN "[unknown]"

void stack_table_clear(struct stack_table *table)
{
    text_pool_clear(&table->spellings);
    map_clear(&table->frames, NULL);
    text_pool_clear(&table->keys);
    free(table->path.items);
    buffer_free(&table->scratch);
}

static const struct text *keep_text(struct stack_table *table, const struct text *text)
{
    return text ? text_intern(&table->profile->texts, text_span(text)) : NULL;
}

/* The names are the profile's. */
static const struct call_frame *frame_named(struct stack_table *table, const struct text *name,
                                            const struct text *module)
{
    struct profile *profile = table->profile;
    uint64_t key = (uint64_t)name->number << 32 | (module ? module->number + 1U : 0);
    struct call_frame *frame = map_get(&table->frames, key);

    if (!frame) {
        frame = arena_allocate(&profile->memory, sizeof *frame);
        *frame = (struct call_frame){name, module, profile->frames.count};
        *array_push(&profile->frames) = frame;
        map_put(&table->frames, key, frame);
    }
    return frame;
}

void stack_table_push(struct stack_table *table, const struct text *name, const struct text *module)
{
    *array_push(&table->path) =
        frame_named(table, keep_text(table, name), keep_text(table, module));
}

static const struct call_frame *parse_frame(struct stack_table *table, struct span spelling)
{
    struct text_pool *texts = &table->profile->texts;
    json_t *frame = json_loadb((const char *)spelling.bytes, spelling.size, 0, NULL);
    const char *symbol = json_string_at(frame, "symbol"), *module = json_string_at(frame, "module");
    const char *offset = json_string_at(frame, "offset"), *address = json_string_at(frame, "addr");
    struct buffer *name = &table->scratch;

    name->size = 0;
    if (!symbol && module && offset)
        put_format(name, "%s+%s", module, offset);
    else
        put_string(name, symbol ? symbol : address ? address : UNKNOWN);
    const struct call_frame *parsed =
        frame_named(table, text_intern(texts, buffer_span(name)),
                    module ? text_intern(texts, span_of_string(module)) : NULL);

    json_decref(frame);
    return parsed;
}

/* A name may have braces, but a quote in it has a backslash before it. */
static const char *end_of_frame(const char *frame, const char *end)
{
    const char *brace = frame;

    while ((brace = memchr(brace + 1, '}', end - brace - 1)))
        if (brace + 2 == end || strncmp(brace, "},{\"addr\"", strlen("},{\"addr\"")) == 0)
            return brace + 1;
    return end;
}

/* Frames repeat far more than stacks do, so each spelling is parsed once. */
void stack_table_push_json(struct stack_table *table, const struct text *json)
{
    if (!json)
        return;
    for (const char *next = json->bytes + 1, *end = json->bytes + json->size; next + 1 < end;) {
        struct span spelling = span_of(next, end_of_frame(next, end) - next);
        uint32_t number = text_intern(&table->spellings, spelling)->number;
        const struct call_frame *frame = map_get(&table->spellings.derived, number);

        if (!frame)
            map_put(&table->spellings.derived, number, frame = parse_frame(table, spelling));
        *array_push(&table->path) = frame;
        next += spelling.size + 1;
    }
}

static struct call_stack *new_stack(struct stack_table *table, const struct text *comm,
                                    size_t depth)
{
    struct profile *profile = table->profile;
    struct call_stack *stack = arena_allocate(&profile->memory, sizeof *stack);
    const struct call_frame **frames = arena_allocate(&profile->memory, depth * sizeof *frames);

    for (size_t i = 0; i < depth; i++)
        frames[i] = table->path.items[depth - 1 - i];
    *stack = (struct call_stack){comm, frames, depth};
    return *array_push(&profile->stacks) = stack;
}

void stack_table_add(struct stack_table *table, const struct text *comm, uint64_t count,
                     uint64_t weight)
{
    if (!table->path.count)
        stack_table_push(table, text_intern(&table->profile->texts, span_of_string(UNKNOWN)), NULL);
    size_t depth = table->path.count;

    *array_push(&table->path) = comm = keep_text(table, comm);
    struct span key = span_of(table->path.items, table->path.count * sizeof *table->path.items);
    uint32_t number = text_intern(&table->keys, key)->number;
    struct call_stack *stack = map_get(&table->keys.derived, number);

    if (!stack)
        map_put(&table->keys.derived, number, stack = new_stack(table, comm, depth));
    stack->count += count;
    stack->weight += weight;
    table->profile->count += count;
    table->profile->weight += weight;
    table->path.count = 0;
}
