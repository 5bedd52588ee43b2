/* One connection that has been upgraded to frames. It never blocks except in link_wait(). */
#pragma once

#include <event2/buffer.h>
#include <poll.h>

#include "client/remote/remote.h"

struct link;

struct link *link_new(const struct remote *);
void link_free(struct link *);

/* Connects, upgrades and receives as far as it can. Returns 1 once frames can flow, 0, or -1. */
int link_advance(struct link *, struct error *);

/* The frames that have arrived. */
struct evbuffer *link_input(struct link *);

/* Returns how many of the bytes it took, or -1. */
ssize_t link_send(struct link *, struct span, struct error *);

/* Waits for the link, which may be NULL, or for other descriptors to be readable. */
void link_wait(struct link *, bool wants_to_send, struct pollfd *others, size_t count,
               int timeout_ms);
