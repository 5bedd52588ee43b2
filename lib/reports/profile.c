#include "reports/profile.h"

#include "reports/profile_parts.h"

static int heaviest_first(const void *a, const void *b)
{
    return COMPARE((*(struct call_stack *const *)b)->weight,
                   (*(struct call_stack *const *)a)->weight);
}

int profile_collect(struct profile *profile, struct scan *scan, enum profile_kind kind,
                    const char *task, struct error *err)
{
    struct stack_table table = {profile};
    struct task_choice tasks = task_choice_of(task);
    int status =
        (kind == PROFILE_ON_CPU ? collect_on_cpu : collect_off_cpu)(&table, scan, &tasks, err);

    array_sort(&profile->stacks, heaviest_first);
    task_choice_clear(&tasks);
    stack_table_clear(&table);
    return status;
}

void profile_clear(struct profile *profile)
{
    free(profile->stacks.items);
    free(profile->frames.items);
    text_pool_clear(&profile->texts);
    arena_clear(&profile->memory);
}

static void put_folded_name(struct buffer *out, const struct text *name)
{
    uint8_t *room = buffer_extend(out, name->size);

    for (size_t i = 0; i < name->size; i++) {
        uint8_t byte = name->bytes[i];

        room[i] = byte == ';' ? ':' : byte < ' ' ? ' ' : byte;
    }
}

void put_folded_stack(struct buffer *out, const struct call_stack *stack)
{
    if (stack->comm)
        put_folded_name(out, stack->comm);
    else
        put_string(out, "[unknown]");
    for (size_t i = 0; i < stack->depth; i++) {
        put_byte(out, ';');
        put_folded_name(out, stack->frames[i]->name);
    }
}
