/*
 * The names of tasks. One that the kernel saved holds, as it does for trace-cmd. A task that has
 * none goes by what the scheduler's events last called it.
 */
#pragma once

#include "base/json.h"
#include "base/text.h"

struct task {
    const struct text *name;
    bool is_saved;
    const struct text *last_saved; /* even once it is forgotten */
};

/* All zeros is an empty table. */
struct tasks {
    struct map by_tid;
    struct text_pool names; /* valid UTF-8, kept until the table is cleared */
};

void tasks_clear(struct tasks *);

/* Takes one line of saved_cmdlines: "TID NAME". Returns whether that changed anything. */
bool tasks_save_line(struct tasks *, struct span line);
void tasks_save_lines(struct tasks *, struct span text);
void tasks_learn(struct tasks *, uint32_t tid, struct span name);

/* The task has no name from now on, and is in no checkpoint. */
void tasks_forget(struct tasks *, uint32_t tid);

/* The name, or NULL. */
static inline const struct text *tasks_name(const struct tasks *tasks, uint32_t tid)
{
    const struct task *task = map_get(&tasks->by_tid, tid);

    return task ? task->name : nullptr;
}

/* Appends the saved names in the form of saved_cmdlines. */
void tasks_put_lines(const struct tasks *, struct buffer *);

json_t *tasks_checkpoint(const struct tasks *);
void tasks_restore(struct tasks *, json_t *checkpoint);
