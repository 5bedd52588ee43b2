/*
 * Moves one CPU's sub-buffers to an uplink. It counts their events, so that whatever else has left
 * the kernel's ring is known to be lost, to the event.
 */
#pragma once

#include "client/sources/ftrace_tasks.h"

/* What the rings of a recording share. */
struct ring_feed_context {
    const struct instance *instance;
    struct subbuffer_layout layout;
    struct uplink *uplink;
    struct task_watch tasks;
    int64_t from_ts; /* events before this are passed over */
};

struct ring_tally {
    uint64_t events;
    int64_t last_ts;
};

struct ring_feed {
    struct ring_feed_context *context;
    int cpu, fd;
    bool is_absent; /* the CPU has never been online: its file cannot be polled, if it opens */
    struct buffer unsent;
    uint64_t position;

    struct ring_tally read, queued; /* they differ by what is unsent */
    uint64_t excused;   /* events that were noted as lost, or came before the recording */
    int64_t reached_ts; /* every event before this has been read */

    enum loss_cause cause;        /* of an overrun, until the ring has been caught up with */
    bool has_gap, awaits_gap_end; /* the latter for one that the kernel has not marked */
    int64_t gap_from, gap_to;
};

/* `state` is one that ring_feed_state() gave to a process that is gone, or NULL. */
int ring_feed_open(struct ring_feed *, struct ring_feed_context *, int cpu, json_t *state,
                   struct error *);
void ring_feed_close(struct ring_feed *);

/* What goes with the frames that have been queued. The caller owns it. */
json_t *ring_feed_state(const struct ring_feed *);

/* Reads until it reaches `until_ts` or has queued a frame. Returns the bytes, or -1. */
ssize_t ring_feed_read(struct ring_feed *, int64_t until_ts, struct error *);

/* Queues what has been read, even if that is little. */
void ring_feed_flush(struct ring_feed *);

/* Once tracing is off: notes as lost all that has not been read. */
int ring_feed_settle(struct ring_feed *, int64_t now_ts, struct error *);

/* Its stream starts again, in another trace. Nothing may be unsent. */
int ring_feed_restart(struct ring_feed *, struct error *);
