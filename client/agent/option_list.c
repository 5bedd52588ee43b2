#include "client/agent/option_list.h"

#include <errno.h>
#include <unistd.h>

#include "base/config.h"

#define USUAL_FILE "/etc/tracewell/agent.conf"

void option_list_add(struct option_list *settings, const char *name, const char *value)
{
    if (value)
        *array_push(&settings->arguments.flags) =
            (struct argument){arena_copy(&settings->memory, name, strlen(name)),
                              arena_copy(&settings->memory, value, strlen(value))};
}

struct file_reading {
    struct option_list *settings;
    const struct arguments *given;
    const char *path;
};

/* The options that the file may set: the agent's own, and those that find the server. */
static const struct flag *find_flag(const char *name)
{
    static const struct flag server_flags[] = {{"url", 0, "URL"}, {"token-file", 0, "FILE"}, {}};
    const struct flag *const lists[] = {agent_command.flags, server_flags};

    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const struct flag *flag = lists[i]; flag->name; flag++)
            if (strcasecmp(flag->name, name) == 0 && strcmp(flag->name, "config") != 0)
                return flag;
    return nullptr;
}

/* An option replaces the file's setting, and a label the file's label with that key. */
static bool is_overridden(const struct arguments *given, const struct flag *flag, const char *value)
{
    array_each (option, &given->flags)
        if (strcmp(option->name, flag->name) == 0 &&
            (!flag->repeats || strncmp(option->value, value, strcspn(value, "=") + 1) == 0))
            return true;
    return false;
}

static int take_line(void *context, const char *section, const char *key, const char *text,
                     struct error *err)
{
    const struct file_reading *reading = context;
    const struct flag *flag = find_flag(key);

    if (*section)
        return fail(err, E_INVALID, "it is under [%s], but this file has no sections", section);
    if (!flag)
        return fail(err, E_INVALID, "there is no such setting");
    bool is_path = strcmp(flag->value, "FILE") == 0 || strcmp(flag->value, "DIR") == 0;
    char *value = config_resolve(reading->path, text, is_path);
    bool counts = !is_overridden(reading->given, flag, value);
    int status = 0;

    if (!*value || (is_path && *value == '~'))
        status =
            fail(err, E_INVALID, *value ? "write the path in full, without ~" : "it needs a value");
    else if (counts && !flag->repeats && argument(&reading->settings->arguments, flag->name))
        status = fail(err, E_INVALID, "it is set twice");
    else if (counts)
        option_list_add(reading->settings, flag->name, value);
    free(value);
    return status;
}

int option_list_load(struct option_list *settings, const struct arguments *given, struct error *err)
{
    struct file_reading reading = {settings, given, argument(given, "config") ?: USUAL_FILE};

    *settings = (struct option_list){};
    array_each (flag, &given->flags)
        option_list_add(settings, flag->name, flag->value);
    if (!argument(given, "config") && access(reading.path, F_OK) && errno == ENOENT)
        return 0;
    return config_read(reading.path, take_line, &reading, err);
}

void option_list_clear(struct option_list *settings)
{
    free(settings->arguments.flags.items);
    arena_clear(&settings->memory);
}
