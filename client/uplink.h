/*
 * Delivers one trace's frames. It keeps each until the server says that it is durable, and after a
 * break it connects again and repeats those that it still has.
 */
#pragma once

#include <poll.h>

#include "client/remote.h"
#include "proto/frame.h"

/* How long a sender with nothing else to do waits for a server that has gone. */
enum { UPLINK_PATIENCE_MS = 120000 };

struct uplink;

/* Returns once the trace is open. The remote must outlast it. */
struct uplink *uplink_open(const struct remote *, json_t *description, struct error *);
struct uplink *uplink_open_live(const struct remote *, json_t *description, struct error *);
void uplink_free(struct uplink *);

/* Goes on to another trace on the same connection. There must be no backlog. */
int uplink_reopen(struct uplink *, json_t *description, struct error *);

uint64_t uplink_trace(const struct uplink *);

/* The payload of OPENED: what the server had when the trace was first opened. */
const json_t *uplink_opened(const struct uplink *);

/* Queues an encoded frame. */
void uplink_send(struct uplink *, struct span frame);

/* Queues a frame of this trace, compressing its payload. */
void uplink_put(struct uplink *, struct frame, struct span payload);

/* Queues bytes that continue a stream at *position, and moves that past them. */
void uplink_put_stream(struct uplink *, struct stream_label, uint64_t *position, struct span);

/* Queues the CLOSE, and returns once all is durable. */
int uplink_close(struct uplink *, struct error *);

/* The bytes that are not durable yet. */
size_t uplink_backlog(const struct uplink *);

/*
 * Waits up to `timeout_ms` for the server or for other descriptors, and then does what it can. A
 * server that is away is no error; one that refuses is.
 */
int uplink_poll(struct uplink *, struct pollfd *others, size_t count, int timeout_ms,
                struct error *);

/* Works until the backlog is at most `size_bytes`. It gives up on a server that stays away. */
int uplink_drain(struct uplink *, size_t size_bytes, struct error *);
