/* An ftrace capture, a file or a live one, as one sequence of events in time order. */
#pragma once

#include "base/heap.h"
#include "formats/ftrace/kernel.h"
#include "formats/ftrace/ring.h"
#include "formats/ftrace/tasks.h"

struct record {
    int64_t ts;
    uint64_t tie;
    struct ring *ring;
    struct event_type *type;
    struct span payload;
    int32_t tid;
    const struct text *task_name; /* or NULL; lasts as long as the recording */
};

/* A live trace's changes of tasks' names or cgroups, as lines of "TIME TID NAME". */
struct renames {
    struct window window;
    uint64_t position; /* of the next line */
    int64_t due_ts;    /* no line applies before this */
};

struct recording {
    struct dat dat;
    struct kernel kernel;
    struct tasks tasks, cgroups;
    struct window kallsyms; /* where a live trace has them in a stream of their own */
    bool is_live, wants_names;

    int64_t watermark;
    struct ring_context context;
    ARRAY(struct ring) rings;
    heap_t waiting; /* the rings that have an event */
    bool has_begun, has_taken;
    struct renames renames, moves;
    int64_t change_due_ts; /* the earlier of theirs */
};

/* Loss is added to the list, if there is one. recording_close() is needed even on failure. */
int recording_open(struct recording *, const struct capture *, json_t *loss, struct error *);
void recording_close(struct recording *);

/* Returns 1 with an event, which lasts until the next call; 0 at the watermark; or -1. */
int recording_next(struct recording *, struct record *, struct error *);

/* The kernel's symbols. Those that storage has lost are none. */
struct span recording_kallsyms(struct recording *);

/* Applies the changes of tasks' names and cgroups up to and including a time. */
int recording_rename_until(struct recording *, int64_t ts, struct error *);

/*
 * Where a live recording stands once recording_next() has returned 0, and the way back there. It is
 * NULL if the capture asked for only some columns.
 */
json_t *recording_checkpoint(const struct recording *);
int recording_restore(struct recording *, json_t *checkpoint, struct error *);
