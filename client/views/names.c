#include "client/views/names.h"

#include <ctype.h>
#include <strings.h>

#include "table/schema.h"

#define PAYLOAD "fields."

json_t *name_claim(json_t *taken, const char *wanted)
{
    struct buffer name = {};

    for (const unsigned char *at = (const unsigned char *)wanted; *at; at++)
        put_byte(&name, isalnum(*at) ? tolower(*at) : '_');
    while (!name.size || json_object_get(taken, buffer_string(&name)))
        put_byte(&name, '_');
    json_object_set_new(taken, buffer_string(&name), json_true());
    json_t *claimed = json_string(buffer_string(&name));

    buffer_free(&name);
    return claimed;
}

static bool is_payload(const char *path)
{
    return strncmp(path, PAYLOAD, strlen(PAYLOAD)) == 0;
}

/* A field gets its bare name if no other column has that, or could have it in another type. */
json_t *names_of_columns(json_t *columns)
{
    json_t *taken = json_pack("{sn sn sn sn}", "trace", "host", "labels", "time");
    json_t *names = json_object(), *kind;
    const char *path;

    json_object_foreach (columns, path, kind)
        if (!is_payload(path))
            json_object_set_new(names, path, name_claim(taken, path));
    json_object_update_new(taken, json_pack("{sn sn sn}", "cpu", "type", "stack"));
    json_object_foreach (columns, path, kind) {
        if (!is_payload(path))
            continue;
        const char *bare = path + strlen(PAYLOAD);

        json_object_set_new(names, path,
                            name_claim(taken, json_object_get(taken, bare) ? path : bare));
    }
    json_decref(taken);
    return names;
}

/* Whether an engine would take one for the other, or for its parent. */
static bool paths_clash(const char *a, const char *b)
{
    size_t depth = path_shared_parents(a, b);
    struct span left = path_component(a, depth), right = path_component(b, depth);

    return left.size == right.size &&
           strncasecmp((const char *)left.bytes, (const char *)right.bytes, left.size) == 0;
}

bool path_is_nameable(const char *path, json_t *columns)
{
    const char *other;
    json_t *kind;

    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        if (!isalnum(*at) && !strchr("_.-[] ", *at))
            return false;
    for (size_t depth = 0; depth <= path_parent_count(path); depth++)
        if (!path_component(path, depth).size)
            return false;
    json_object_foreach (columns, other, kind)
        if (strcmp(path, other) != 0 && paths_clash(path, other))
            return false;
    return !strstr(path, "--");
}
