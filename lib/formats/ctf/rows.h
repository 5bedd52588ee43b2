/* A cursor's leaves as a row. Each choice of an event's variants has a schema of its own. */
#pragma once

#include "formats/ctf/history.h"
#include "table/tie.h"
#include "table/writer.h"

struct event_class {
    const char *name, *definition;
    const struct node *context, *payload;
    bool is_untimed;
    enum event_role role;
    struct map shapes;
};

void event_class_clear(struct event_class *);

/* What carries over from one event of a stream to the next. */
struct lane {
    uint64_t number, cpu; /* the CPU may be CELL_NULL */
    struct tie_counter ties;

    /* The task that the scheduler last switched to. */
    uint64_t tid;
    const struct text *comm;       /* or NULL */
    struct text_pool *names;       /* which holds that, and outlasts the rows */
    const struct history *history; /* for what those do not tell; or NULL */
};

static inline struct lane lane_start(uint64_t number, struct text_pool *names)
{
    return (struct lane){number, CELL_NULL, TIE_COUNTER_START, CELL_NULL, .names = names};
}

/* An empty name is none. */
void lane_name_task(struct lane *, struct span name);

void rows_add(struct table_writer *, struct lane *, struct event_class *, const struct cursor *,
              int64_t ts);
