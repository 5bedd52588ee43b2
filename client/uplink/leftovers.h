/* Delivers the traces that were left in a spool. */
#pragma once

#include "client/uplink/uplink.h"

/*
 * Sends and closes each one that no uplink is using. A trace that had not ended gets an "agent
 * down" entry. It fails as uplink_drain() does, but only warns of a trace that the server refuses.
 */
int leftovers_deliver(struct egress *, struct error *);
