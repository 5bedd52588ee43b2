#include "client/agent/settings.h"

#include <unistd.h>

#include "client/state_files.h"
#include "proto/description.h"

#define USUAL_FILE "/etc/tracewell/agent.json"

void settings_add(struct settings *settings, const char *name, const char *value)
{
    if (value)
        *array_push(&settings->arguments.flags) = (struct argument){
            arena_copy(&settings->memory, name, strlen(name)), arena_copy(&settings->memory, value, strlen(value))};
}

static bool is_given(const struct settings *settings, const char *label_key)
{
    array_each (flag, &settings->arguments.flags)
        if (strcmp(flag->name, "label") == 0 && strcspn(flag->value, "=") == strlen(label_key) &&
            strncmp(flag->value, label_key, strlen(label_key)) == 0)
            return true;
    return false;
}

static int add_labels(struct settings *settings, json_t *labels, struct error *err)
{
    const char *key;
    json_t *value;

    if (description_check_labels(labels, err))
        return -1;
    json_object_foreach (labels, key, value) {
        char *assignment = string_format("%s=%s", key, json_string_value(value));

        settings_add(settings, "label", is_given(settings, key) ? NULL : assignment);
        free(assignment);
    }
    return 0;
}

static int add_value(struct settings *settings, const char *key, const json_t *value, struct error *err)
{
    struct buffer number = {0};

    if (!json_is_string(value) && !json_is_integer(value))
        return fail(err, E_INVALID, "%s must be a string or an integer", key);
    put_signed_decimal(&number, json_integer_value(value));
    settings_add(settings, key, json_string_value(value) ?: buffer_string(&number));
    buffer_free(&number);
    return 0;
}

static int add_file(struct settings *settings, json_t *file, struct error *err)
{
    static const char keys[] =
        "url token-file name labels allow deny max-orders buffer state spool-size bandwidth";
    const char *key;
    json_t *value, *item;
    size_t index;

    if (json_check_keys(file, keys, "key", err))
        return -1;
    json_object_foreach (file, key, value) {
        bool is_list = json_is_array(value) && (strcmp(key, "allow") == 0 || strcmp(key, "deny") == 0);

        if (strcmp(key, "labels") == 0 ? add_labels(settings, value, err)
                                       : !is_list && add_value(settings, key, value, err))
            return -1;
        json_array_foreach (value, index, item)
            if (add_value(settings, key, item, err))
                return -1;
    }
    return 0;
}

int settings_load(struct settings *settings, const struct arguments *given, struct error *err)
{
    const char *path = argument(given, "config") ?: USUAL_FILE;

    *settings = (struct settings){0};
    array_each (flag, &given->flags)
        settings_add(settings, flag->name, flag->value);
    if (!argument(given, "config") && access(path, F_OK))
        return 0;
    json_t *file = json_load_object(path, err);
    int status = !file ? -1 : add_file(settings, file, err) ? fail_within(err, "%s", path) : 0;

    json_decref(file);
    return status;
}

void settings_clear(struct settings *settings)
{
    free(settings->arguments.flags.items);
    arena_clear(&settings->memory);
}
