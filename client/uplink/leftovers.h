/* Delivers the traces that were left in a spool. */
#pragma once

#include <pthread.h>

#include "client/uplink/uplink.h"

/*
 * Sends and closes each one that no uplink is using. A trace that had not ended gets an "agent
 * down" entry. It fails as uplink_drain() does, but only warns of a trace that the server refuses.
 */
int leftovers_deliver(struct egress *, struct error *);

/* A thread that keeps doing so for a patient egress, so that a daemon starts without the server. */
struct porter {
    struct egress *egress; /* while it runs */
    pthread_t thread;
};

int porter_start(struct porter *, struct egress *, struct error *);

/* Makes the egress quit, and waits for the thread if there is one. */
void porter_stop(struct porter *);
