#include "query/reference.h"

#include <ctype.h>

#define FIELDS "fields."
#define LABELS "labels."

static const struct reference built_in[] = {
    {REFERENCE_STORED, "ts", "ts"},
    {REFERENCE_STORED, "cpu", "cpu"},
    {REFERENCE_TIME, "time"},
    {REFERENCE_TYPE, "type"},
    {REFERENCE_HOST, "host"},
    {REFERENCE_TRACE, "trace"},
    {REFERENCE_STORED, "stack", "stack"},
    /* What ftrace's own filters call these. */
    {REFERENCE_STORED, "CPU", "cpu"},
    {REFERENCE_STORED, "COMM", "task.comm"},
    {REFERENCE_STORED, "common_pid", "task.tid"},
    {REFERENCE_STORED, "common_flags", "context.flags"},
    {REFERENCE_STORED, "common_preempt_count", "context.preempt_count"},
};

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static const struct reference *find_built_in(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(built_in); i++)
        if (strcmp(built_in[i].name, name) == 0)
            return &built_in[i];
    return nullptr;
}

size_t reference_length(const char *text)
{
    const char *punctuation = starts_with(text, LABELS) ? "_.-/" : "_.";
    size_t length = 0;

    while (text[length] &&
           (isalnum((unsigned char)text[length]) || strchr(punctuation, text[length])))
        length++;
    return length;
}

struct reference reference_of_path(const char *path)
{
    if (starts_with(path, LABELS))
        return (struct reference){REFERENCE_LABEL, path, path + strlen(LABELS)};
    return (struct reference){REFERENCE_STORED, path, path};
}

struct reference reference_parse(struct arena *arena, const char *text, size_t length)
{
    char *path = arena_allocate(arena, strlen(FIELDS) + length + 1);
    const char *name = memcpy(stpcpy(path, FIELDS), text, length);
    const struct reference *known = find_built_in(name);

    if (known)
        return *known;
    return strchr(name, '.') ? reference_of_path(name)
                             : (struct reference){REFERENCE_STORED, name, path};
}

bool reference_is_ts(const struct reference *reference)
{
    return reference->source == REFERENCE_STORED && strcmp(reference->path, "ts") == 0;
}

const char *reference_name_of(const char *path)
{
    const char *bare = starts_with(path, FIELDS) ? path + strlen(FIELDS) : path;

    return strchr(bare, '.') || find_built_in(bare) ? path : bare;
}

/* Levenshtein's distance, ignoring case. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t row[64], length = strnlen(b, COUNT_OF(row) - 1);

    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (size_t i = 0; a[i] && i < COUNT_OF(row); i++) {
        size_t diagonal = row[0]++;

        for (size_t j = 1; j <= length; j++) {
            size_t replaced =
                diagonal + (tolower((unsigned char)a[i]) != tolower((unsigned char)b[j - 1]));

            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

static const char *last_component(const char *name)
{
    for (const char *separator; (separator = strpbrk(name, ".:"));)
        name = separator + 1;
    return name;
}

void suggestion_consider(struct suggestion *suggestion, const char *candidate)
{
    const char *wanted = suggestion->wanted;
    size_t whole = edit_distance(wanted, candidate);
    size_t ending = edit_distance(last_component(wanted), last_component(candidate)) + 1;
    size_t distance = MIN(whole, ending);

    if (distance <= 1 + strlen(last_component(wanted)) / 3 &&
        (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

int fail_suggesting(struct error *err, enum error_code code, const struct suggestion *suggestion,
                    const char *what)
{
    if (suggestion->best)
        return fail(err, code, "%s \"%s\"; did you mean \"%s\"?", what, suggestion->wanted,
                    suggestion->best);
    return fail(err, code, "%s \"%s\"", what, suggestion->wanted);
}
