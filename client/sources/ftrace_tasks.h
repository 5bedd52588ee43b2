/* Follows the names and cgroups of the tasks in a recording, and sends what changes. */
#pragma once

#include "client/sources/instance.h"
#include "client/uplink.h"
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
    struct buffer saved_names, scratch;

    /* In a container with pids of its own, /proc says nothing of the pids in events. */
    bool sees_cgroups;
    struct map schedule; /* by tid: when its cgroup is next looked up */
    struct arena memory;

    /* For the user to set. A change holds from `since_ts`, on the trace's clock. */
    int64_t since_ts, now_ms;
};

void task_watch_open(struct task_watch *, const struct instance *);
void task_watch_close(struct task_watch *);

/* The task has had an event. */
void task_watch_see(struct task_watch *, uint32_t tid);

/* Queues what has changed. */
void task_watch_send(struct task_watch *, struct uplink *, unsigned word_size);
