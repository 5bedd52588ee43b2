#include "proto/description.h"

enum { MAX_TEXT_BYTES = 255, MAX_LABELS = 64, MAX_KEY_BYTES = 64 };

#define KEY_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./"

int description_check_text(const char *what, const json_t *text, struct error *err)
{
    if (!json_is_string(text))
        return fail(err, E_INVALID, "%s must be a string", what);
    if (json_string_length(text) > MAX_TEXT_BYTES)
        return fail(err, E_INVALID, "%s is limited to %d bytes", what, MAX_TEXT_BYTES);
    return 0;
}

int description_check_labels(json_t *labels, struct error *err)
{
    const char *key;
    json_t *value;

    if (!json_is_object(labels))
        return fail(err, E_INVALID, "labels must be an object");
    if (json_object_size(labels) > MAX_LABELS)
        return fail(err, E_INVALID, "a trace is limited to %d labels", MAX_LABELS);
    json_object_foreach (labels, key, value) {
        if (!*key || key[strspn(key, KEY_CHARACTERS)] || strlen(key) > MAX_KEY_BYTES)
            return fail(err, E_INVALID, "label key \"%s\": use 1 to %d letters, digits and _-./",
                        key, MAX_KEY_BYTES);
        if (description_check_text("its value", value, err))
            return fail_within(err, "label \"%s\"", key);
    }
    return 0;
}

int description_add_label(json_t *labels, const char *assignment, struct error *err)
{
    const char *equals = strchr(assignment, '=');

    if (!equals)
        return fail(err, E_INVALID, "label \"%s\" is not of the form key=value", assignment);
    if (json_object_getn(labels, assignment, equals - assignment))
        return fail(err, E_INVALID, "label \"%s\": its key is given twice", assignment);
    if (json_object_setn_new(labels, assignment, equals - assignment, json_string(equals + 1)))
        return fail(err, E_INVALID, "a label is not valid UTF-8");
    return description_check_labels(labels, err);
}

int description_check(json_t *description, struct error *err)
{
    static const char *const texts[] = {"key", "name", "host", "boot_id", "symbols"};
    static const char *const switches[] = {"live", "pinned"};
    json_t *labels = json_object_get(description, "labels");
    json_t *offset = json_object_get(description, "wall_offset_ns");
    json_t *anchor = json_object_get(description, "anchor");

    if (json_check_keys(description,
                        "key name host labels live pinned boot_id wall_offset_ns anchor symbols",
                        "key", err))
        return -1;
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        json_t *text = json_object_get(description, texts[i]);

        if (text && description_check_text(texts[i], text, err))
            return -1;
    }
    for (size_t i = 0; i < COUNT_OF(switches); i++) {
        json_t *value = json_object_get(description, switches[i]);

        if (value && !json_is_boolean(value))
            return fail(err, E_INVALID, "%s must be true or false", switches[i]);
    }
    if (offset && !json_is_integer(offset))
        return fail(err, E_INVALID, "wall_offset_ns must be an integer");
    if (anchor && (!json_is_object(anchor) || json_dumpb(anchor, nullptr, 0, 0) > KIB))
        return fail(err, E_INVALID, "anchor must be an object of at most 1 KiB");
    return labels ? description_check_labels(labels, err) : 0;
}
