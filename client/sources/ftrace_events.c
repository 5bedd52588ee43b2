/* Choosing and filtering events. */
#include "client/sources/ftrace_setup.h"

#include <glob.h>

void event_list_clear(struct event_list *list)
{
    array_each (event, list)
        free(*event);
    free(list->items);
    *list = (struct event_list){};
}

/* The pattern is a glob of "SYSTEM/NAME". */
static void event_list_add_matches(struct event_list *list, const struct instance *instance,
                                   const char *pattern)
{
    char *paths = string_format("%s/events/%s/format", instance->path, pattern);
    size_t prefix = strlen(instance->path) + strlen("/events/");
    glob_t found = {};

    glob(paths, 0, nullptr, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *event = found.gl_pathv[i] + prefix;

        if (!strstr(event, "./"))
            *array_push(list) =
                string_format("%.*s", (int)(strlen(event) - strlen("/format")), event);
    }
    globfree(&found);
    free(paths);
}

void ftrace_find_events(const struct instance *instance, const char *choice,
                        struct event_list *found)
{
    const char *word = strcmp(choice, "all") == 0 ? "*" : choice, *separator = strpbrk(word, ":/");
    char *pattern = separator ? string_format("%.*s/%s", (int)(separator - word), word,
                                              separator[1] ? separator + 1 : "*")
                              : string_format("%s/*", word);

    if (!strchr(strchr(pattern, '/') + 1, '/'))
        event_list_add_matches(found, instance, pattern);
    if (!separator && (!found->count || (strpbrk(word, "*?[") && strcmp(word, "*") != 0))) {
        free(pattern);
        event_list_add_matches(found, instance, pattern = string_format("*/%s", word));
    }
    free(pattern);
}

/* As with the kernel's filter for a whole system, it is enough that some of the events take it. */
static int write_to_events(const struct instance *instance, const struct event_list *events,
                           const char *file, const char *text, struct error *err)
{
    size_t accepted = 0;

    array_each (event, events) {
        char *path = string_format("events/%s/%s", *event, file);

        accepted += instance_write(instance, path, text, err) == 0;
        free(path);
    }
    return accepted || !events->count ? 0 : -1;
}

static int set_filter(const struct instance *instance, const struct event_list *events,
                      const char *filter, struct error *err)
{
    static const char label[] = "parse_error: ";
    struct buffer verdict = {};

    if (!events->count || write_to_events(instance, events, "filter", filter, err) == 0)
        return 0;
    char *path = string_format("events/%s/filter", events->items[0]);

    instance_read(instance, path, &verdict, err);
    const char *reason = strstr(buffer_string(&verdict), label);

    reason = reason ? reason + strlen(label) : "it gives no reason";
    error_set(err, E_INVALID, "the kernel refuses the filter \"%s\" for %s: %.*s", filter,
              events->items[0], (int)strcspn(reason, "\n"), reason);
    buffer_free(&verdict);
    free(path);
    return -1;
}

static bool is_built_in(const char *event)
{
    return span_starts_with(span_of_string(event), span_of_string("ftrace/"));
}

static int choose(const struct instance *instance, const struct arguments *arguments,
                  const char *choice, bool leaves_out, struct event_list *chosen, struct error *err)
{
    event_list_clear(chosen);
    ftrace_find_events(instance, choice, chosen);
    if (!chosen->count && !argument(arguments, "ignore"))
        return fail(err, E_INVALID, "this kernel has no event \"%s\"; see %s/available_events",
                    choice, instance->tracefs);
    if (chosen->count && is_built_in(chosen->items[0]) &&
        is_built_in(chosen->items[chosen->count - 1]))
        return 0; /* markers and the like need no enabling */
    return write_to_events(instance, chosen, "enable", leaves_out ? "0" : "1", err);
}

static int compare_events(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* What the kernel says is enabled, and ftrace's own events, which may occur regardless. */
static int list_enabled(const struct instance *instance, struct event_list *enabled,
                        struct error *err)
{
    struct buffer text = {};
    int status = instance_read(instance, "set_event", &text, err);

    for (struct reader r = reader_over(buffer_span(&text), ORDER_UNKNOWN); r.left;) {
        struct span line = read_line(&r);
        char *event = *array_push(enabled) = string_format("%.*s", (int)line.size, line.bytes);

        event[strcspn(event, ":")] = strchr(event, ':') ? '/' : 0;
    }
    event_list_add_matches(enabled, instance, "ftrace/*");
    array_sort(enabled, compare_events);
    buffer_free(&text);
    return status;
}

int ftrace_enable_events(const struct instance *instance, const struct arguments *arguments,
                         struct event_list *enabled, struct error *err)
{
    struct event_list chosen = {};
    bool leaves_out = false, takes_filter = false;
    int status = 0;

    array_each (flag, &arguments->flags) {
        leaves_out |= strcmp(flag->name, "invert") == 0;
        if (!status && strcmp(flag->name, "event") == 0) {
            status = choose(instance, arguments, flag->value, leaves_out, &chosen, err);
            takes_filter = true;
        } else if (!status && strcmp(flag->name, "filter") == 0) {
            status = takes_filter ? set_filter(instance, &chosen, flag->value, err)
                                  : fail(err, E_INVALID,
                                         "each -f must follow its own -e; join filters with &&");
            takes_filter = false;
        }
    }
    event_list_clear(&chosen);
    return status ? status : list_enabled(instance, enabled, err);
}
