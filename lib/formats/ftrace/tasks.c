#include "formats/ftrace/tasks.h"

void tasks_clear(struct tasks *tasks)
{
    map_clear(&tasks->by_tid, NULL);
    text_pool_clear(&tasks->names);
}

static void set_name(struct tasks *tasks, uint32_t tid, struct span name, bool is_saved)
{
    struct task *task = map_get(&tasks->by_tid, tid);

    if (!task)
        map_put(&tasks->by_tid, tid, task = arena_allocate(&tasks->names.arena, sizeof *task));
    if (task->is_saved && !is_saved)
        return;
    name = span_to_nul(name);
    if (!task->name || !span_equal(text_span(task->name), name))
        task->name = text_intern_utf8(&tasks->names, name);
    task->is_saved = is_saved;
    task->last_saved = is_saved ? task->name : task->last_saved;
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
        set_name(tasks, tid, name, true);
    return tasks_name(tasks, tid) != before;
}

void tasks_save_lines(struct tasks *tasks, struct span text)
{
    for (struct reader r = reader_over(text, ORDER_UNKNOWN); r.left;)
        tasks_save_line(tasks, read_line(&r));
}

void tasks_learn(struct tasks *tasks, uint32_t tid, struct span name)
{
    set_name(tasks, tid, name, false);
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

/*
 * Every query of a live trace restores these, so they are one string and not a JSON value each:
 * "TID IS_SAVED SIZE NAME", again and again.
 */
json_t *tasks_checkpoint(const struct tasks *tasks)
{
    struct buffer text = {0};
    size_t position = 0;

    for (struct map_entry *entry; (entry = map_next(&tasks->by_tid, &position));) {
        const struct task *task = entry->value;

        if (!task->name)
            continue;
        put_decimal(&text, entry->key);
        put_string(&text, task->is_saved ? " 1 " : " 0 ");
        put_decimal(&text, task->name->size);
        put_byte(&text, ' ');
        put_span(&text, text_span(task->name));
    }
    json_t *checkpoint = json_string_nocheck(buffer_string(&text));

    buffer_free(&text);
    return checkpoint;
}

void tasks_restore(struct tasks *tasks, json_t *checkpoint)
{
    for (struct reader r =
             reader_over(span_of_string(json_string_value(checkpoint) ?: ""), ORDER_UNKNOWN);
         r.left;) {
        uint32_t tid = read_digits(&r, 10);
        bool is_saved = read_digits(&r, 10);

        set_name(tasks, tid, read_span(&r, read_digits(&r, 10)), is_saved);
    }
}
