/* libevent's timers, in milliseconds. */
#pragma once

#include <event2/event.h>

static inline void timer_start(struct event *timer, int64_t delay_ms)
{
    struct timeval delay = {delay_ms / 1000, delay_ms % 1000 * 1000};

    evtimer_add(timer, &delay);
}
