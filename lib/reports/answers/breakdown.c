#include "reports/answers/breakdown.h"

#include <stdio.h>

#include "proto/trace_id.h"
#include "query/selector.h"

static int add_key(struct breakdown *breakdown, const char *name, struct error *err)
{
    const struct vocabulary *own = breakdown->vocabulary;
    const char *const names[BY_LABEL] = {"comm",  "tid",     "cpu",     "host",
                                         "trace", own->name, own->class};
    struct reference label = reference_of_path(name);
    struct breakdown_key key = {BY_COMM, name};

    if (breakdown->key_count == BREAKDOWN_MAX_KEYS)
        return fail(err, E_INVALID, "by takes at most %d keys", BREAKDOWN_MAX_KEYS);
    while (key.source < BY_LABEL && (!names[key.source] || strcmp(names[key.source], name) != 0))
        key.source++;
    if (key.source == BY_LABEL && label.source != REFERENCE_LABEL)
        return fail(err, E_INVALID,
                    "by: \"%s\" is not one of %s%s%s%scomm, tid, cpu, host, trace and labels.KEY",
                    name, own->name ? own->name : "", own->name ? ", " : "",
                    own->class ? own->class : "", own->class ? ", " : "");
    breakdown->keys[breakdown->key_count++] = key;
    return key.source == BY_LABEL &&
                   scan_use_column(breakdown->run->scan, &label, nullptr, nullptr, err) < 0
               ? -1
               : 0;
}

int breakdown_open(struct breakdown *breakdown, struct report_run *run, const char *keys,
                   const struct vocabulary *vocabulary, struct error *err)
{
    char *copy = arena_copy(&run->texts.arena, keys, strlen(keys)), *rest;

    *breakdown = (struct breakdown){run, vocabulary};
    for (const char *name = strtok_r(copy, ", ", &rest); name;
         name = strtok_r(nullptr, ", ", &rest))
        if (add_key(breakdown, name, err))
            return -1;
    return breakdown->key_count ? 0 : fail(err, E_INVALID, "by names no key");
}

void breakdown_close(struct breakdown *breakdown)
{
    array_each (group, &breakdown->groups)
        free((*group)->durations.items);
    free(breakdown->groups.items);
    map_clear(&breakdown->by_cells, free);
}

void breakdown_enter_trace(struct breakdown *breakdown, const struct trace_view *view)
{
    char id[TRACE_ID_DIGITS + 1];

    snprintf(id, sizeof id, TRACE_ID_FORMAT, view->trace->id);
    for (size_t i = 0; i < breakdown->key_count; i++) {
        struct breakdown_key *key = &breakdown->keys[i];
        const char *value = key->source == BY_LABEL
                                ? trace_label(view->trace, reference_of_path(key->name).path)
                            : key->source == BY_HOST ? trace_host(view->trace)
                                                     : id;

        key->value = value ? text_intern(&breakdown->run->texts, span_of_string(value)) : nullptr;
    }
}

static uint64_t cell_of(const struct breakdown *breakdown, const struct breakdown_key *key,
                        const struct interval *interval)
{
    switch (key->source) {
    case BY_COMM:
        return (uintptr_t)interval->task.comm;
    case BY_TID:
        return interval->task.tid;
    case BY_CPU:
        return interval->cpu;
    case BY_NAME:
        return (uintptr_t)interval->name;
    case BY_CLASS:
        return (uintptr_t)breakdown->vocabulary->class_of(interval);
    default:
        return (uintptr_t)key->value;
    }
}

static bool has_cells(const struct group *group, const uint64_t *cells, size_t count)
{
    while (count && group->cells[count - 1] == cells[count - 1])
        count--;
    return !count;
}

[[gnu::noinline]] static struct group *find_or_add_group(struct breakdown *breakdown,
                                                         const struct interval *interval)
{
    uint64_t cells[BREAKDOWN_MAX_KEYS], hash = 0;
    struct group *group;

    for (size_t i = 0; i < breakdown->key_count; i++)
        hash = hash_u64(hash) + (cells[i] = cell_of(breakdown, &breakdown->keys[i], interval));
    for (; (group = map_get(&breakdown->by_cells, hash)); hash++)
        if (has_cells(group, cells, breakdown->key_count))
            return group;
    group = *array_push(&breakdown->groups) = allocate(1, sizeof *group);
    memcpy(group->cells, cells, breakdown->key_count * sizeof *cells);
    map_put(&breakdown->by_cells, hash, group);
    return group;
}

/* A lone key is its own hash, which no other has. */
struct group *breakdown_find(struct breakdown *breakdown, const struct interval *interval)
{
    struct group *group =
        breakdown->key_count == 1
            ? map_get(&breakdown->by_cells, cell_of(breakdown, breakdown->keys, interval))
            : nullptr;

    return group ? group : find_or_add_group(breakdown, interval);
}

static int longest_first(const void *a, const void *b)
{
    return COMPARE((*(struct group *const *)b)->total_ns, (*(struct group *const *)a)->total_ns);
}

static bool holds_id(const struct breakdown_key *key)
{
    return key->source == BY_TID || key->source == BY_CPU;
}

struct sheet *breakdown_begin_sheet(struct breakdown *breakdown)
{
    struct buffer title = {};

    for (size_t i = 0; i < breakdown->key_count; i++)
        put_format(&title, "%s%s", i ? ", " : "By ", breakdown->keys[i].name);
    struct sheet *sheet = sheet_begin(breakdown->run, "groups", buffer_string(&title));

    for (size_t i = 0; i < breakdown->key_count; i++) {
        const struct breakdown_key *key = &breakdown->keys[i];

        sheet_add_column(sheet, span_of_string(key->name),
                         holds_id(key)             ? "id"
                         : key->source == BY_TRACE ? "trace"
                                                   : "text",
                         true);
    }
    array_sort(&breakdown->groups, longest_first);
    buffer_free(&title);
    return sheet;
}

void breakdown_put_keys(const struct breakdown *breakdown, const struct group *group,
                        struct sheet *sheet)
{
    for (size_t i = 0; i < breakdown->key_count; i++) {
        if (holds_id(&breakdown->keys[i]))
            sheet_put_id(sheet, (int64_t)group->cells[i]);
        else if (breakdown->keys[i].source == BY_CLASS)
            sheet_put(sheet, json_string((const char *)(uintptr_t)group->cells[i]));
        else
            sheet_put_text(sheet, cell_text(group->cells[i]));
    }
}
