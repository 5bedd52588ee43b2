/*
 * A live trace's uplink, kept going by a thread of its own for however long the server is away. The
 * trace is made when the first frame is given. One thread at a time may call these.
 */
#pragma once

#include "client/uplink/egress.h"
#include "proto/frame.h"

struct forwarder;

/* Takes the description. The egress must be patient. */
struct forwarder *forwarder_new(struct egress *, json_t *description);

/*
 * Waits until all is durable, and frees the forwarder, which may be NULL. A trace that is not whole
 * is left open, so that the server lists the rest as lost.
 */
int forwarder_finish(struct forwarder *, bool is_whole, struct error *);

/* Where a stream has got to. */
struct outlet {
    struct stream_label label;
    uint64_t position;
};

/*
 * Continues a stream, taking the bytes and leaving an empty buffer. It waits while too much is
 * held. It fails once the server has refused the trace.
 */
int forwarder_put(struct forwarder *, struct outlet *, struct buffer *, struct error *);

/* Sends a watermark, unless it is no later than the last. */
void forwarder_mark(struct forwarder *, int64_t time);

/* Returns 1 once all that was given is durable, 0 at the deadline (CLOCK_MONOTONIC), or -1. */
int forwarder_await(struct forwarder *, struct timespec deadline, struct error *);
