#include "reports/stack_table.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "query/stack_reader.h"

#define UNKNOWN "[unknown]"

void stack_table_clear(struct stack_table *table)
{
    map_clear(&table->spellings, nullptr);
    map_clear(&table->frames, nullptr);
    map_clear(&table->stacks, nullptr);
    free(table->path.items);
    buffer_free(&table->scratch);
}

static const struct text *keep_text(struct stack_table *table, const struct text *text)
{
    return text ? text_intern(&table->profile->texts, text_span(text)) : nullptr;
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

static const struct call_frame *parse_frame(struct stack_table *table,
                                            const struct frame_spelling *spelling)
{
    struct text_pool *texts = &table->profile->texts;
    struct buffer *text = &table->scratch;

    text->size = 0;
    put_unescaped(text, spelling->module);
    const struct text *module =
        spelling->module.bytes ? text_intern(texts, buffer_span(text)) : nullptr;

    if (spelling->offset.bytes) {
        put_byte(text, '+');
        put_span(text, spelling->offset);
    } else {
        text->size = 0;
        put_unescaped(text, spelling->symbol.bytes ? spelling->symbol : spelling->address);
    }
    return frame_named(table, text_intern(texts, buffer_span(text)), module);
}

/* Frames repeat far more than stacks do. One is known by its names, or else by its address. */
void stack_table_push_json(struct stack_table *table, const struct text *json)
{
    struct reader r = stack_reader_over(json);

    for (struct frame_spelling spelling; stack_read_frame(&r, &spelling);) {
        struct span key = spelling.names.size ? spelling.names : spelling.address;
        uint64_t hash = XXH3_64bits(key.bytes, key.size);
        const struct call_frame *frame = map_get(&table->spellings, hash);

        if (!frame)
            map_put(&table->spellings, hash, frame = parse_frame(table, &spelling));
        *array_push(&table->path) = frame;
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
        stack_table_push(table, text_intern(&table->profile->texts, span_of_string(UNKNOWN)),
                         nullptr);
    size_t depth = table->path.count;

    *array_push(&table->path) = comm = keep_text(table, comm);
    uint64_t hash = XXH3_64bits(table->path.items, table->path.count * sizeof *table->path.items);
    struct call_stack *stack = map_get(&table->stacks, hash);

    if (!stack)
        map_put(&table->stacks, hash, stack = new_stack(table, comm, depth));
    stack->count += count;
    stack->weight += weight;
    table->profile->count += count;
    table->profile->weight += weight;
    table->path.count = 0;
}
