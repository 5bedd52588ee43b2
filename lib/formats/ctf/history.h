/*
 * What a kernel trace says of its tasks, for events that have no context to say it. Any stream may
 * tell of any task, so it is gathered in a pass of its own.
 */
#pragma once

#include "formats/ctf/cursor.h"

enum event_role { ROLE_NONE, ROLE_SWITCH, ROLE_STATE_DUMP, ROLE_FORK };

enum event_role role_of_event(const char *name);

/* All zeros is empty. */
struct history {
    struct map threads;  /* by tid: the processes that it has been in */
    struct map switches; /* by CPU */
    struct text_pool names;
};

void history_clear(struct history *);

/* Takes note of the event that the cursor has read. The CPU may be CELL_NULL. */
void history_note(struct history *, enum event_role, const struct cursor *, uint64_t cpu,
                  int64_t ts);

/* Must come between the notes and the questions. */
void history_finish(struct history *, bool keeps_switches);

/* These give CELL_NULL for what is not known. *name lasts as long as the history. */
uint64_t history_pid(const struct history *, uint64_t tid, int64_t ts);
uint64_t history_tid(const struct history *, uint64_t cpu, int64_t ts, const struct text **name);

/* Each thread's process just before a time, for a live trace's checkpoint. */
json_t *history_save(const struct history *, int64_t ts);
void history_restore(struct history *, const json_t *);
