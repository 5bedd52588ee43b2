/*
 * The server's clock, as an offset from this machine's monotonic one, which traces use. A step of
 * the local wall clock therefore moves no event.
 */
#pragma once

#include "base/clock.h"

/* All zeros has not been measured, and goes by the local wall clock. */
struct server_clock {
    bool is_measured;
    int64_t offset_ns, error_ns;
    int64_t measured_ns; /* when, on the monotonic clock */
};

/* One request's times: the first and last on the monotonic clock, the others on the server's. */
struct round_trip {
    int64_t sent_ns, received_ns, answered_ns, returned_ns;
};

/* Keeps the measurement if it is better than what the last has become, or contradicts that. */
void server_clock_measure(struct server_clock *, struct round_trip);

/* What to add to the monotonic clock. */
int64_t server_clock_offset_ns(const struct server_clock *);

/* What to add to the local wall clock. */
int64_t server_clock_lead_ns(const struct server_clock *);

/* The most that either is wrong by at a monotonic time. */
int64_t server_clock_error_ns(const struct server_clock *, int64_t now_ns);
