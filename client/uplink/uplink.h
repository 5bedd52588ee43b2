/*
 * Makes one trace's frames, and sees them delivered. Where its egress has a spool, a live trace's
 * frames wait there, and outlast the process.
 */
#pragma once

#include <poll.h>

#include "client/uplink/egress.h"
#include "proto/frame.h"
#include "table/loss.h"

struct uplink;

/* Returns once the trace is open. The remote must outlast it. */
struct uplink *uplink_open(const struct remote *, json_t *description, struct error *);
struct uplink *uplink_open_live(const struct remote *, json_t *description, struct error *);

/* The same through an egress, which must outlast it. */
struct uplink *uplink_open_through(struct egress *, json_t *description, struct error *);

/* Makes a description that of a new live trace, and returns it. */
json_t *description_make_live(json_t *);

/* Starts a live trace in the egress's spool under a name, without waiting for the server. */
struct uplink *uplink_start(struct egress *, const char *name, json_t *description, struct error *);

/* Takes up the trace of that name in the spool. NULL if there is none, or it is in use. */
struct uplink *uplink_resume(struct egress *, const char *name);

/* What is spooled stays, unless the trace is complete on the server or is hopeless. */
void uplink_free(struct uplink *);

/* Whether the server will never take the trace, as when it has been deleted. */
bool uplink_is_hopeless(const struct uplink *);

/* Makes it so. */
void uplink_give_up(struct uplink *);

/* Goes on to another trace on the same connection. There must be no backlog. */
int uplink_reopen(struct uplink *, json_t *description, struct error *);

uint64_t uplink_trace(const struct uplink *);
struct egress *uplink_egress(const struct uplink *);
const json_t *uplink_description(const struct uplink *);

/* The payload of OPENED: what the server had when the trace was first opened. */
const json_t *uplink_opened(const struct uplink *);

/* Queues an encoded frame. */
void uplink_send(struct uplink *, struct span frame);

/* Queues a frame of this trace, compressing its payload. */
void uplink_put(struct uplink *, struct frame, struct span payload);

/* Queues bytes that continue a stream at *position, and moves that past them. */
void uplink_put_stream(struct uplink *, struct stream_label, uint64_t *position, struct span);

/* Queues a note, which it takes, on a live trace. docs/protocol.md lists them. */
void uplink_note(struct uplink *, json_t *);
void uplink_note_loss(struct uplink *, struct loss);

/* The latest of each kind of note but loss, by key. */
const json_t *uplink_notes(const struct uplink *);

/*
 * Spools what has been queued, along with the sender's state, which it takes. uplink_poll() spools
 * too, so a sender that has a state calls this first.
 */
void uplink_commit(struct uplink *, json_t *state);

/* The state that goes with the frames so far, or NULL. */
json_t *uplink_state(const struct uplink *);

/* Whether the sender should pause, because the spool is full or cannot be written. */
bool uplink_is_full(const struct uplink *);

/* The latest watermark that was queued, and the latest that is durable; or TIME_UNKNOWN. */
int64_t uplink_watermark(const struct uplink *);
int64_t uplink_durable_watermark(const struct uplink *);

/* Queues the CLOSE. */
void uplink_end(struct uplink *);
bool uplink_has_ended(const struct uplink *);

/* The same, and returns once all is durable. */
int uplink_close(struct uplink *, struct error *);

/* The bytes that are not durable yet. */
size_t uplink_backlog(const struct uplink *);

/*
 * Waits up to `timeout_ms` for the server or for other descriptors, and then does what it can. A
 * server that is away is no error; one that refuses is.
 */
int uplink_poll(struct uplink *, struct pollfd *others, size_t count, int timeout_ms,
                struct error *);

/*
 * Works until the backlog is at most `size_bytes` and the spool has room for more. It gives up on a
 * server that stays away, or if the egress is patient, when that quits.
 */
int uplink_drain(struct uplink *, size_t size_bytes, struct error *);

/* Works until there is no backlog, but no longer than this, and only while the server is there. */
int uplink_linger(struct uplink *, int limit_ms, struct error *);
