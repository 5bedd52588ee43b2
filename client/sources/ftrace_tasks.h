/* Follows the names and cgroups of the tasks in a recording, and sends what changes. */
#pragma once

#include "client/sources/instance.h"
#include "client/uplink/uplink.h"
#include "formats/ftrace/tasks.h"

/* A stream of "TIME TID NAME" lines, and what it has said so far. */
struct task_stream {
    struct tasks told;
    struct buffer unsent;
    uint64_t position;
};

struct task_watch {
    const struct instance *instance;
    struct task_stream names, cgroups;
    struct buffer scratch;

    /* In a container with pids of its own, /proc says nothing of the pids in events. */
    bool sees_cgroups;
    bool has_switches; /* whose fields name new tasks to the decoder */
    struct map seen;   /* by tid: the tasks that have had an event lately */
    int64_t newcomer_ms, names_read_ms, swept_ts;

    /* For the user to set. A change holds from `since_ts`, on the trace's clock. */
    int64_t since_ts, now_ms;
};

void task_watch_open(struct task_watch *, const struct instance *);
void task_watch_close(struct task_watch *);

/* The task has had an event. */
void task_watch_see(struct task_watch *, uint32_t tid, int64_t ts);

/*
 * Queues what has changed. The kernel's list of names is long, so unless a task needs a name, a
 * reading serves for `stale_ms`.
 */
void task_watch_send(struct task_watch *, struct uplink *, unsigned word_size, int stale_ms);
