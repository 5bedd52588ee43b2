/* Reading clocks, and times and durations as text. */
#pragma once

#include <time.h>

#include "base/buffer.h"

constexpr int64_t NS_PER_MS = 1'000'000;
constexpr int64_t NS_PER_S = 1'000'000'000;

/* A time that is not known. */
constexpr int64_t TIME_UNKNOWN = INT64_MIN;

int64_t clock_now_ns(clockid_t);

/* For timeouts. */
static inline int64_t clock_steady_ms()
{
    return clock_now_ns(CLOCK_MONOTONIC) / NS_PER_MS;
}

/* a + b, stopping at the ends of the range. */
int64_t time_add(int64_t a, int64_t b);

/* Appends nanoseconds as 12.000000345. */
void put_seconds(struct buffer *, int64_t ns);

/* Appends nanoseconds since 1970 as 2027-01-02T03:04:05.000000006Z. */
void put_rfc3339(struct buffer *, int64_t ns);

/* These accept the whole string or nothing. A duration has a unit: ns, us, ms, s, m, h, d or w. */
bool parse_rfc3339(const char *, int64_t *ns);
bool parse_duration(const char *, int64_t *ns);
bool parse_integer(const char *, int64_t *value);
