#include "formats/ftrace/tasks.h"

void tasks_clear(struct tasks *tasks)
{
    map_clear(&tasks->by_tid, nullptr);
    text_pool_clear(&tasks->names);
}

static struct task *find_or_add(struct tasks *tasks, uint32_t tid)
{
    struct task *task = map_get(&tasks->by_tid, tid);

    if (!task)
        map_put(&tasks->by_tid, tid, task = arena_allocate(&tasks->names.arena, sizeof *task));
    return task;
}

static void save_name(struct task *task, const struct text *name)
{
    *task = (struct task){name, true, name};
}

void tasks_forget(struct tasks *tasks, uint32_t tid)
{
    struct task *task = map_get(&tasks->by_tid, tid);

    if (task)
        *task = (struct task){.last_saved = task->last_saved};
}

bool tasks_save_line(struct tasks *tasks, struct span line)
{
    struct reader r = reader_over(line, ORDER_UNKNOWN);
    uint32_t tid = read_digits(&r, 10);
    bool has_tid = line.size - r.left > 1; /* a name may hold a newline, and leave a line without */
    struct span name = read_span(&r, r.left);
    const struct text *before = tasks_name(tasks, tid);

    if (has_tid && name.size && !span_equal(name, span_of_string("<...>")))
        save_name(find_or_add(tasks, tid), text_intern_utf8(&tasks->names, span_to_nul(name)));
    return tasks_name(tasks, tid) != before;
}

void tasks_save_lines(struct tasks *tasks, struct span text)
{
    for (struct reader r = reader_over(text, ORDER_UNKNOWN); r.left;)
        tasks_save_line(tasks, read_line(&r));
}

void tasks_learn(struct tasks *tasks, uint32_t tid, struct span name)
{
    struct task *task = find_or_add(tasks, tid);

    if (task->is_saved)
        return;
    name = span_to_nul(name);
    if (!task->name || !span_equal(text_span(task->name), name))
        task->name = text_intern_utf8(&tasks->names, name);
}

void tasks_put_lines(const struct tasks *tasks, struct buffer *out)
{
    size_t position = 0;

    for (struct map_entry *entry; (entry = map_next(&tasks->by_tid, &position));) {
        const struct task *task = entry->value;

        if (task->last_saved)
            put_format(out, "%u %s\n", (uint32_t)entry->key, task->last_saved->bytes);
    }
}

struct named_task {
    const struct text *name;
    bool is_saved;
    uint32_t tid;
};

static int compare_names(const struct named_task *left, const struct named_task *right)
{
    return COMPARE(left->name->number, right->name->number)
               ?: COMPARE(left->is_saved, right->is_saved);
}

static int compare_tasks(const void *a, const void *b)
{
    const struct named_task *left = a, *right = b;

    return compare_names(left, right) ?: COMPARE(left->tid, right->tid);
}

/*
 * Every query of a live trace restores these, so they are one short string. It has each name once,
 * as "IS_SAVED SIZE NAME", then the steps from one of its tids to the next, then a ";".
 */
json_t *tasks_checkpoint(const struct tasks *tasks)
{
    ARRAY(struct named_task) named = {};
    struct buffer text = {};
    size_t position = 0;

    for (struct map_entry *entry; (entry = map_next(&tasks->by_tid, &position));) {
        const struct task *task = entry->value;

        if (task->name)
            *array_push(&named) = (struct named_task){task->name, task->is_saved, entry->key};
    }
    array_sort(&named, compare_tasks);
    array_each (task, &named) {
        bool is_first = task == named.items || compare_names(task - 1, task);
        bool is_last = task + 1 == named.items + named.count || compare_names(task, task + 1);

        if (is_first) {
            put_string(&text, task->is_saved ? "1 " : "0 ");
            put_decimal(&text, task->name->size);
            put_byte(&text, ' ');
            put_span(&text, text_span(task->name));
        }
        put_decimal(&text, task->tid - (is_first ? 0 : task[-1].tid));
        put_byte(&text, is_last ? ';' : ' ');
    }
    json_t *checkpoint = json_string_nocheck(buffer_string(&text));

    buffer_free(&text);
    free(named.items);
    return checkpoint;
}

void tasks_restore(struct tasks *tasks, json_t *checkpoint)
{
    struct reader r =
        reader_over(span_of_string(json_string_value(checkpoint) ?: ""), ORDER_UNKNOWN);

    while (r.left) {
        bool is_saved = read_digits(&r, 10);
        const struct text *name =
            text_intern_utf8(&tasks->names, read_span(&r, read_digits(&r, 10)));

        uint32_t tid = 0;

        do {
            struct task *task = find_or_add(tasks, tid += read_digits(&r, 10));

            if (is_saved)
                save_name(task, name);
            else if (!task->is_saved)
                task->name = name;
        } while (r.left && r.next[-1] != ';');
    }
}
