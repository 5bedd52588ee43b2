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
    char comm[32];
    const struct history *history; /* for what those do not tell; or NULL */
};

#define LANE_START(number) ((struct lane){number, CELL_NULL, TIE_COUNTER_START, CELL_NULL})

void rows_add(struct table_writer *, struct lane *, struct event_class *, const struct cursor *,
              int64_t ts);
