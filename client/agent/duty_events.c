/*
 * From an order to the settings of an instance. The policy judges each event that a name stands for
 * on this kernel, and only events that have passed are named to tracefs.
 */
#include "client/agent/duty.h"

#include "client/agent/policy.h"

/* Its events only wake the agent. */
#define TRIGGER_RING_KIB "8"

struct choice {
    const struct duty *duty;
    const struct instance *instance;
    struct option_list settings; /* as `record` would be given */
    struct event_list chosen;
    bool is_lenient; /* it passes over what is missing or is not allowed */
};

static void clear_choice(struct choice *choice)
{
    option_list_clear(&choice->settings);
    event_list_clear(&choice->chosen);
}

/* `event` is SYSTEM/NAME. */
static int check_policy(const struct choice *choice, const char *event, struct error *err)
{
    char *system = string_format("%.*s", (int)strcspn(event, "/"), event);
    int status =
        policy_check(&choice->duty->agent->settings.arguments, system, strchr(event, '/') + 1, err);

    free(system);
    return status;
}

/* With a filter, the name goes on as it is: not all of its events need have the filter's fields. */
static int choose(struct choice *choice, const char *name, const char *filter, bool may_lack,
                  struct error *err)
{
    struct event_list found = {};
    size_t refused = 0;
    int status = 0;

    ftrace_find_events(choice->instance, name, &found);
    array_each (event, &found) {
        if (check_policy(choice, *event, err))
            refused++;
        else if (!filter)
            option_list_add(&choice->settings, "event", *event);
    }
    if (filter && found.count && !refused) {
        option_list_add(&choice->settings, "event", name);
        option_list_add(&choice->settings, "filter", filter);
    }
    if (!choice->is_lenient && (refused || (!found.count && !may_lack)))
        status = refused ? -1 : fail(err, E_INVALID, "this kernel has no event \"%s\"", name);
    array_each (event, &found)
        *array_push(&choice->chosen) = *event;
    free(found.items);
    return status;
}

static int choose_item(struct choice *choice, const json_t *item, struct error *err)
{
    return choose(choice, order_event_name(item), json_string_at(item, "filter"), false, err);
}

/* A snapshot shows what caused it, but the trigger's filter must not narrow what was asked for. */
static int choose_trigger(struct choice *choice, const json_t *trigger, struct error *err)
{
    struct event_list found = {};
    bool is_chosen = false;

    ftrace_find_events(choice->instance, order_event_name(trigger), &found);
    array_each (event, &found)
        array_each (chosen, &choice->chosen)
            is_chosen |= strcmp(*event, *chosen) == 0;
    event_list_clear(&found);
    return is_chosen ? 0 : choose_item(choice, trigger, err);
}

static int choose_for_order(struct choice *choice, struct error *err)
{
    json_t *terms = choice->duty->terms, *item;
    size_t index;

    json_array_foreach (json_object_get(terms, "presets"), index, item)
        for (const char *const *name = preset_named(json_string_value(item))->events; *name; name++)
            if (choose(choice, *name, nullptr, true, err))
                return -1;
    json_array_foreach (json_object_get(terms, "events"), index, item)
        if (choose_item(choice, item, err))
            return -1;
    if (json_object_get(terms, "trigger") &&
        choose_trigger(choice, json_object_get(terms, "trigger"), err))
        return -1;
    return argument(&choice->settings.arguments, "event")
               ? 0
               : fail(err, E_INVALID, "this kernel has none of the events");
}

int duty_set_up(struct duty *duty, struct error *err)
{
    struct choice choice = {duty, &duty->instance};

    option_list_add(&choice.settings, "buffer",
                    argument(&duty->agent->settings.arguments, "buffer"));
    bool failed = choose_for_order(&choice, err) ||
                  ftrace_setup(&duty->instance, &choice.settings.arguments, 0, &duty->events, err);

    clear_choice(&choice);
    return failed ? -1 : 0;
}

int duty_set_up_trigger(struct duty *duty, const struct instance *instance, struct error *err)
{
    struct choice choice = {duty, instance};
    struct event_list enabled = {};

    option_list_add(&choice.settings, "buffer", TRIGGER_RING_KIB);
    bool failed = choose_item(&choice, json_object_get(duty->terms, "trigger"), err) ||
                  ftrace_setup(instance, &choice.settings.arguments, 0, &enabled, err);

    event_list_clear(&enabled);
    clear_choice(&choice);
    return failed ? fail_within(err, "the trigger") : 0;
}

int duty_enable_new_events(struct duty *duty, struct error *err)
{
    struct choice choice = {duty, &duty->instance, .is_lenient = true};

    event_list_clear(&duty->events);
    bool failed =
        choose_for_order(&choice, err) ||
        ftrace_enable_events(&duty->instance, &choice.settings.arguments, &duty->events, err);

    clear_choice(&choice);
    return failed ? -1 : 0;
}

int duty_check_policy(struct duty *duty, struct error *err)
{
    struct choice choice = {duty, &duty->instance};
    int status = choose_for_order(&choice, err);

    clear_choice(&choice);
    return status;
}
