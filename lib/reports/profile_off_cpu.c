/* Profiles of where tasks were while they did not run. */
#include "reports/intervals.h"
#include "reports/profile_parts.h"

/* All in the collector's pool. */
struct place {
    const struct text *comm, *stack, *outer_stack;
};

struct tally {
    struct place place;
    uint64_t count, weight;
};

struct collector {
    struct profile *profile;
    struct task_choice *tasks;
    struct text_pool texts;
    struct text_pool places; /* numbered as the tallies are */
    ARRAY(struct tally) tallies;
};

static bool has_switch_stacks(const void *context, const struct trace_view *view)
{
    array_each (part, &view->parts) {
        const struct schema *schema = part->source->schema;

        if (kernel_kind_of(schema) == KERNEL_SWITCH)
            return schema_find(schema, "stack") >= 0 ||
                   (kernel_kinds_in(view) & (KIND_BIT(KERNEL_STACK) | KIND_BIT(KERNEL_USER_STACK)));
    }
    return false;
}

static void take_absence(void *context, const struct interval *absence)
{
    struct collector *collector = context;
    struct place place = {absence->task.comm, absence->stack, absence->outer_stack};

    if (!absence->passes || !task_is_chosen(collector->tasks, absence->task))
        return;
    size_t number = text_intern(&collector->places, span_of(&place, sizeof place))->number;

    if (number == collector->tallies.count)
        array_push(&collector->tallies)->place = place;
    collector->tallies.items[number].count++;
    collector->tallies.items[number].weight += (uint64_t)absence->end - absence->begin;
}

static void drop_absence(void *context, const struct interval *absence)
{
    struct collector *collector = context;

    collector->profile->dropped +=
        absence->passes && task_is_chosen(collector->tasks, absence->task);
}

int collect_off_cpu(struct stack_table *table, struct scan *scan, struct task_choice *tasks,
                    struct error *err)
{
    struct collector collector = {table->profile, tasks};
    struct interval_sink sink = {
        KIND_BIT(INTERVAL_OFF_CPU), &collector.texts, take_absence, drop_absence, &collector,
        .wants_stacks = true,       .is_brief = true};
    int status =
        select_recorded(scan, has_switch_stacks, nullptr,
                        "no task switches with stacks were recorded: use perf record -a -g -e "
                        "sched:sched_switch, or trace-cmd record -T -e sched_switch",
                        err);

    table->profile->event = "off-cpu";
    table->profile->unit = "nanoseconds";
    array_each (view, &scan->snapshot.views)
        if (!status && view->is_usable)
            status = intervals_find(scan, view, &sink, err);
    array_each (tally, &collector.tallies) {
        stack_table_push_json(table, tally->place.stack);
        stack_table_push_json(table, tally->place.outer_stack);
        stack_table_add(table, tally->place.comm, tally->count, tally->weight);
    }
    text_pool_clear(&collector.texts);
    text_pool_clear(&collector.places);
    free(collector.tallies.items);
    return status;
}
