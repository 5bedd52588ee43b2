/* Following an order until its agents have dealt with it. */
#pragma once

#include "client/remote/api.h"

/* Calls /v1/fleet/COLLECTION/NAME. The caller owns the answer. */
json_t *fleet_call(struct api *, const char *method, const char *collection, const char *name,
                   struct error *);

/* How its agents stand, as in "3 recording, 1 refused". */
void put_order_progress(struct buffer *, const json_t *order);

/*
 * Takes the order, which may be NULL after a failure. Waits unless --no-wait, prints it and returns
 * an exit status, or -1. `length_ns` is how long until it ends, or -1 if it stands.
 */
int fleet_see_through(struct api *, json_t *order, int64_t length_ns, struct error *);
