/* libevent's timers, in milliseconds. */
#pragma once

#include <event2/event.h>

/* How long to wait after one more failure, given the last wait or 0. */
static inline int64_t timer_back_off(int64_t last_ms)
{
    return last_ms < 25 ? 50 : last_ms < 5000 ? 2 * last_ms : last_ms;
}

static inline void timer_start(struct event *timer, int64_t delay_ms)
{
    struct timeval delay = {delay_ms / 1000, delay_ms % 1000 * 1000};

    evtimer_add(timer, &delay);
}
