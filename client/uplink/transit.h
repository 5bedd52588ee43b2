/*
 * A trace's frames on their way. It keeps each until the server says that it is durable, and after
 * a break it connects again, opens the trace again and repeats those that it still has.
 */
#pragma once

#include "client/remote/backoff.h"
#include "client/uplink/egress.h"
#include "client/uplink/link.h"

struct transit {
    /* Its owner sets these, and appends whole frames to the queue. */
    struct egress *egress;
    json_t *description;
    struct buffer queue;

    /* Its owner reads these. */
    uint64_t trace;
    bool is_open; /* this link's OPEN has been answered */
    int64_t durable_watermark;
    struct backoff backoff;

    /* Its owner takes these after each poll, and leaves zeros. */
    json_t *opened;
    uint64_t newly_durable; /* frames */

    struct link *link;
    size_t durable, sent;   /* the queue's bytes that are done with, and that are on this link */
    struct buffer greeting; /* what is left to send of this link's OPEN */
    uint64_t acknowledged;  /* frames on this link, the OPENs among them */
    size_t booked;          /* bytes of the egress's bandwidth, for use from `send_at_ms` */
    int64_t send_at_ms;
    int64_t moved_ms; /* when the link last moved, or owed us nothing */
};

void transit_clear(struct transit *);

/* Goes on to another trace, on the same link if there is one. There must be no backlog. */
void transit_reopen(struct transit *, json_t *description);

/* The bytes that are not durable yet. */
size_t transit_backlog(const struct transit *);

/*
 * Waits up to `timeout_ms` for the server or for other descriptors, and then does what it can. It
 * fails only if trying again would not help.
 */
int transit_poll(struct transit *, struct pollfd *others, size_t count, int timeout_ms,
                 struct error *);
