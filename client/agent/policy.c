#include "client/agent/policy.h"

#include <fnmatch.h>

#include "proto/order.h"

/* As with -e, a bare word stands for a system or for an event. "Sched" denies sched too. */
static bool matches(const char *pattern, const char *system, const char *name)
{
    char *event = string_format("%s:%s", system, name);
    bool is_match = strchr(pattern, ':') ? fnmatch(pattern, event, FNM_CASEFOLD) == 0
                                         : strcasecmp(pattern, "all") == 0 ||
                                               fnmatch(pattern, system, FNM_CASEFOLD) == 0 ||
                                               fnmatch(pattern, name, FNM_CASEFOLD) == 0;

    free(event);
    return is_match;
}

static bool is_listed(const struct arguments *arguments, const char *list, const char *system,
                      const char *name)
{
    array_each (flag, &arguments->flags)
        if (strcmp(flag->name, list) == 0 && matches(flag->value, system, name))
            return true;
    return false;
}

static bool is_in_preset(const char *system, const char *name)
{
    bool is_found = false;

    for (const struct preset *preset = presets; preset->name; preset++)
        for (const char *const *event = preset->events; *event; event++)
            is_found |=
                preset->is_perf == (strcmp(system, "perf") == 0) && matches(*event, system, name);
    return is_found;
}

int policy_check(const struct arguments *arguments, const char *system, const char *name,
                 struct error *err)
{
    if ((is_in_preset(system, name) || is_listed(arguments, "allow", system, name)) &&
        !is_listed(arguments, "deny", system, name))
        return 0;
    return fail(err, E_FORBIDDEN, "the local policy does not allow %s:%s", system, name);
}

int policy_check_patterns(const struct arguments *arguments, struct error *err)
{
    array_each (flag, &arguments->flags)
        if ((strcmp(flag->name, "allow") == 0 || strcmp(flag->name, "deny") == 0) &&
            !event_pattern_is_valid(flag->value))
            return fail(
                err, E_INVALID,
                "%s \"%s\": give one system, event or glob at a time, as in sched:sched_switch",
                flag->name, flag->value);
    return 0;
}
