#include "formats/ctf/history.h"

#include "base/clock.h"
#include "base/search.h"
#include "table/schema.h"

/* A thread joins a process, or a CPU goes from one thread to another. */
struct change {
    uint64_t when;
    uint64_t before, after;
    const struct text *name_before, *name_after;
};

struct changes {
    struct change *items;
    size_t count, capacity;
};

/* Times as unsigned numbers in the same order, which is how they are searched. */
static uint64_t key_of(int64_t ts)
{
    return (uint64_t)ts - (uint64_t)INT64_MIN;
}

enum event_role role_of_event(const char *name)
{
    return strcmp(name, "sched_switch") == 0                    ? ROLE_SWITCH
           : strcmp(name, "lttng_statedump_process_state") == 0 ? ROLE_STATE_DUMP
           : strcmp(name, "sched_process_fork") == 0            ? ROLE_FORK
                                                                : ROLE_NONE;
}

static void free_changes(void *changes)
{
    free(((struct changes *)changes)->items);
    free(changes);
}

void history_clear(struct history *history)
{
    map_clear(&history->threads, free_changes);
    map_clear(&history->switches, free_changes);
    text_pool_clear(&history->names);
}

static void add(struct map *lists, uint64_t key, struct change change)
{
    struct changes *changes = map_get(lists, key);

    if (key == CELL_NULL || change.after == CELL_NULL)
        return;
    if (!changes)
        map_put(lists, key, changes = allocate(1, sizeof *changes));
    *array_push(changes) = change;
}

static const struct leaf *find_leaf(const struct cursor *cursor, const char *column)
{
    array_each (leaf, &cursor->leaves)
        if (strcmp(leaf->node->column, column) == 0)
            return leaf;
    return nullptr;
}

static uint64_t number_at(const struct cursor *cursor, const char *column)
{
    const struct leaf *leaf = find_leaf(cursor, column);

    return leaf && leaf->node->kind == NODE_INTEGER ? leaf->value : CELL_NULL;
}

static const struct text *name_at(struct history *history, const struct cursor *cursor,
                                  const char *column)
{
    const struct leaf *leaf = find_leaf(cursor, column);

    if (!leaf || (leaf->node->kind != NODE_TEXT && leaf->node->kind != NODE_STRING))
        return nullptr;
    return text_intern_utf8(&history->names, span_of(cursor->packet + leaf->value, leaf->size));
}

void history_note(struct history *history, enum event_role role, const struct cursor *cursor,
                  uint64_t cpu, int64_t ts)
{
    if (role == ROLE_SWITCH)
        add(&history->switches, cpu,
            (struct change){key_of(ts), number_at(cursor, "fields.prev_tid"),
                            number_at(cursor, "fields.next_tid"),
                            name_at(history, cursor, "fields.prev_comm"),
                            name_at(history, cursor, "fields.next_comm")});
    if (role == ROLE_FORK)
        add(&history->threads, number_at(cursor, "fields.child_tid"),
            (struct change){key_of(ts), CELL_NULL, number_at(cursor, "fields.child_pid")});
    if (role == ROLE_STATE_DUMP) /* it was in that process before the dump got to it, too */
        add(&history->threads, number_at(cursor, "fields.tid"),
            (struct change){key_of(ts), number_at(cursor, "fields.pid"),
                            number_at(cursor, "fields.pid")});
}

static int compare_changes(const void *a, const void *b)
{
    return COMPARE(((const struct change *)a)->when, ((const struct change *)b)->when);
}

static void sort_each(struct map *lists)
{
    size_t position = 0;

    for (struct map_entry *entry; (entry = map_next(lists, &position));)
        array_sort((struct changes *)entry->value, compare_changes);
}

void history_finish(struct history *history, bool keeps_switches)
{
    if (!keeps_switches)
        map_clear(&history->switches, free_changes);
    sort_each(&history->threads);
    sort_each(&history->switches);
}

/* The last change that is no later than `ts`, or NULL. */
static const struct change *last_until(const struct changes *changes, int64_t ts)
{
    return search_at_most(changes->items, changes->count, sizeof *changes->items, key_of(ts));
}

uint64_t history_pid(const struct history *history, uint64_t tid, int64_t ts)
{
    const struct changes *changes = map_get(&history->threads, tid);

    if (!changes)
        return CELL_NULL;
    const struct change *last = last_until(changes, ts);

    return last ? last->after : changes->items->before;
}

/* Where the switches on either side disagree, some between them were lost. */
uint64_t history_tid(const struct history *history, uint64_t cpu, int64_t ts,
                     const struct text **name)
{
    const struct changes *changes = map_get(&history->switches, cpu);

    *name = nullptr;
    if (!changes)
        return CELL_NULL;
    const struct change *last = last_until(changes, ts), *next = last ? last + 1 : changes->items;

    if (last && next < changes->items + changes->count && last->after != next->before)
        return CELL_NULL;
    *name = last ? last->name_after : next->name_before;
    return last ? last->after : next->before;
}

json_t *history_save(const struct history *history, int64_t ts)
{
    json_t *pairs = json_array();
    size_t position = 0;

    for (struct map_entry *entry; (entry = map_next(&history->threads, &position));) {
        json_array_append_new(pairs, json_integer((json_int_t)entry->key));
        json_array_append_new(
            pairs, json_integer((json_int_t)history_pid(history, entry->key, time_add(ts, -1))));
    }
    return pairs;
}

void history_restore(struct history *history, const json_t *pairs)
{
    for (size_t i = 0; i + 1 < json_array_size(pairs); i += 2)
        add(&history->threads, json_integer_value(json_array_get(pairs, i)),
            (struct change){key_of(INT64_MIN),
                            .after = json_integer_value(json_array_get(pairs, i + 1))});
}
