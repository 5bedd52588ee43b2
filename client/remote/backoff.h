/* When to try again after failures in a row: later each time, and by a random part. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* A person's command retries briskly. A fleet that has lost its server comes back more gently. */
enum pace { PACE_BRISK, PACE_GENTLE };

/* All zeros while all is well. */
struct backoff {
    unsigned failures;
    int64_t since_ms, retry_at_ms;
    bool has_complained;
    struct error cause; /* the latest */
};

void backoff_fail(struct backoff *, enum pace, const struct error *);

/* Says once why it is trying again. One failure alone, as when a balancer moves us, is no news. */
void backoff_complain(struct backoff *, const char *what_now);

/* Ends the run of failures, and says so if it has complained. */
void backoff_succeed(struct backoff *);

/* How long it is until the next try. */
int backoff_wait_ms(const struct backoff *);

/* Whether it has been failing for so long. */
bool backoff_has_lasted(const struct backoff *, int64_t ms);
