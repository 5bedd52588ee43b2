/* The report on stacks. */
#include "reports/answers/sheet.h"
#include "reports/profile.h"

struct function_weight {
    const struct call_frame *frame;
    const struct call_stack *last_stack; /* so that recursion counts once */
    uint64_t self, total;
};

static void add_weight_column(struct sheet *sheet, const struct profile *profile, const char *name)
{
    sheet_add_column(sheet, span_of_string(name),
                     strcmp(profile->unit, "nanoseconds") == 0 ? "duration" : "count", false);
}

static void write_total(struct report_run *run, const struct profile *profile)
{
    struct sheet *sheet = sheet_begin(run, "total", "In all");

    sheet_add_columns(sheet, "event:text unit:text count:count");
    add_weight_column(sheet, profile, "weight");
    sheet_put(sheet, json_text(span_of_string(profile->event)));
    sheet_put(sheet, json_string(profile->unit));
    sheet_put_count(sheet, profile->count);
    sheet_put_count(sheet, profile->weight);
}

static int heaviest_first(const void *a, const void *b)
{
    const struct function_weight *left = a, *right = b;

    return left->self == right->self ? COMPARE(right->total, left->total)
                                     : COMPARE(right->self, left->self);
}

/* One for each of the profile's frames. The caller frees them. */
static struct function_weight *weigh_functions(const struct profile *profile)
{
    struct function_weight *functions = allocate(profile->frames.count, sizeof *functions);

    array_each (each, &profile->stacks) {
        const struct call_stack *stack = *each;

        for (size_t i = 0; i < stack->depth; i++) {
            struct function_weight *function = &functions[stack->frames[i]->number];

            function->frame = stack->frames[i];
            function->self += i + 1 == stack->depth ? stack->weight : 0;
            function->total += function->last_stack == stack ? 0 : stack->weight;
            function->last_stack = stack;
        }
    }
    qsort(functions, profile->frames.count, sizeof *functions, heaviest_first);
    return functions;
}

static void write_functions(struct report_run *run, const struct profile *profile)
{
    struct sheet *sheet = sheet_begin(run, "functions", "By function");
    struct function_weight *functions = weigh_functions(profile);

    sheet_add_columns(sheet, "*function:text *module:text");
    add_weight_column(sheet, profile, "self");
    add_weight_column(sheet, profile, "total");
    sheet_add_columns(sheet, "self_percent:percent total_percent:percent");
    for (size_t i = 0, shown = sheet_limit(sheet, run, profile->frames.count); i < shown; i++) {
        sheet_put_text(sheet, functions[i].frame->name);
        sheet_put_text(sheet, functions[i].frame->module);
        sheet_put_count(sheet, functions[i].self);
        sheet_put_count(sheet, functions[i].total);
        sheet_put_ratio(sheet, functions[i].self, profile->weight, 100);
        sheet_put_ratio(sheet, functions[i].total, profile->weight, 100);
    }
    free(functions);
}

static void write_stacks(struct report_run *run, const struct profile *profile)
{
    struct sheet *sheet = sheet_begin(run, "stacks", "By stack");
    struct buffer folded = {};

    sheet_add_columns(sheet, "*stack:stack count:count");
    add_weight_column(sheet, profile, "weight");
    for (size_t i = 0, shown = sheet_limit(sheet, run, profile->stacks.count); i < shown; i++) {
        const struct call_stack *stack = profile->stacks.items[i];

        folded.size = 0;
        put_folded_stack(&folded, stack);
        sheet_put_string(sheet, buffer_span(&folded));
        sheet_put_count(sheet, stack->count);
        sheet_put_count(sheet, stack->weight);
    }
    buffer_free(&folded);
}

int report_flame(struct report_run *run, struct error *err)
{
    bool is_on_cpu = strcmp(report_option(run, "mode"), "on-cpu") == 0;
    struct profile profile = {};

    if (!is_on_cpu && report_option(run, "type"))
        return fail(err, E_INVALID, "type chooses samples, and off-cpu has none");
    int status = profile_collect(&profile, run->scan, is_on_cpu ? PROFILE_ON_CPU : PROFILE_OFF_CPU,
                                 report_option(run, "task"), err);

    if (!status) {
        write_total(run, &profile);
        write_functions(run, &profile);
        write_stacks(run, &profile);
        run->dropped = profile.dropped;
    }
    profile_clear(&profile);
    return status;
}
