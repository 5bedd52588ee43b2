/* Profiles as folded stacks and as flame graphs. */
#include "export/export.h"

#include "formats/flame/flame.h"

char *export_warning(const struct export *export)
{
    size_t gaps = json_array_size(export->scan->loss),
           skipped = json_array_size(export->scan->skipped);
    struct buffer text = {};

    if (gaps)
        put_format(&text, "Incomplete: events were lost in %zu place%s. ", gaps,
                   gaps > 1 ? "s" : "");
    if (skipped)
        put_format(&text, "Left out: %zu of %zu traces. ", skipped,
                   export->scan->snapshot.views.count);
    if (text.size)
        text.bytes[text.size - 1] = 0;
    return (char *)text.bytes;
}

int export_folded(struct export *export, struct error *err)
{
    struct buffer *out = &export->output->buffer;

    array_each (stack, &export->profile.stacks) {
        put_folded_stack(out, *stack);
        put_byte(out, ' ');
        put_decimal(out, (*stack)->weight);
        put_byte(out, '\n');
        if (output_flush_if_full(export->output, err))
            return -1;
    }
    return 0;
}

int export_flame_graph(struct export *export, struct error *err)
{
    const struct profile *profile = &export->profile;
    char *warning = export_warning(export);
    ARRAY(struct span) names = {};
    struct flame flame = {};

    array_each (each, &profile->stacks) {
        const struct call_stack *stack = *each;

        names.count = 0;
        *array_push(&names) = stack->comm ? text_span(stack->comm) : span_of_string("[unknown]");
        for (size_t i = 0; i < stack->depth; i++)
            *array_push(&names) = text_span(stack->frames[i]->name);
        flame_add(&flame, names.items, names.count, FLAME_SHOWN, (double)stack->weight);
    }
    put_flame_svg(&export->output->buffer, &flame,
                  (struct flame_caption){profile->event, profile->unit, warning});
    flame_clear(&flame);
    free(names.items);
    free(warning);
    return 0;
}
