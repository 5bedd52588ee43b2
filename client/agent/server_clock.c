#include "client/agent/server_clock.h"

/* Two clocks are taken to drift apart by no more than this, as NTP takes them to. */
enum { DRIFT_PPM = 15 };

static int64_t drift_ns(int64_t during_ns)
{
    return during_ns / 1000000 * DRIFT_PPM;
}

static int64_t local_offset_ns()
{
    return clock_now_ns(CLOCK_REALTIME) - clock_now_ns(CLOCK_MONOTONIC);
}

int64_t server_clock_offset_ns(const struct server_clock *clock)
{
    return clock->is_measured ? clock->offset_ns : local_offset_ns();
}

int64_t server_clock_lead_ns(const struct server_clock *clock)
{
    return clock->is_measured ? clock->offset_ns - local_offset_ns() : 0;
}

int64_t server_clock_error_ns(const struct server_clock *clock, int64_t now_ns)
{
    return clock->error_ns + drift_ns(now_ns - clock->measured_ns);
}

/* Neither message arrived before it was sent, so the offset lies between these two. */
void server_clock_measure(struct server_clock *clock, struct round_trip trip)
{
    if (trip.received_ns <= 0 || trip.answered_ns < trip.received_ns ||
        trip.answered_ns > INT64_MAX / 2)
        return;
    int64_t most = trip.received_ns - trip.sent_ns + drift_ns(trip.returned_ns - trip.sent_ns);
    int64_t least = trip.answered_ns - trip.returned_ns;
    struct server_clock fresh = {true, least + (most - least) / 2, (most - least + 1) / 2,
                                 trip.returned_ns};
    int64_t old_error = server_clock_error_ns(clock, trip.returned_ns);

    if (least <= most && (!clock->is_measured || fresh.error_ns <= old_error ||
                          llabs(fresh.offset_ns - clock->offset_ns) > fresh.error_ns + old_error))
        *clock = fresh;
}
