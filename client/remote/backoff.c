#include "client/remote/backoff.h"

#include "base/clock.h"
#include "client/output/display.h"

enum { FIRST_RETRY_MS = 50, MOST_DOUBLINGS = 10 };

static const int longest_retry_ms[] = {[PACE_BRISK] = 1000, [PACE_GENTLE] = 4000};

void backoff_fail(struct backoff *backoff, enum pace pace, const struct error *cause)
{
    int step_ms =
        MIN(FIRST_RETRY_MS << MIN(backoff->failures, MOST_DOUBLINGS), longest_retry_ms[pace]);

    if (!backoff->failures++)
        backoff->since_ms = clock_steady_ms();
    backoff->retry_at_ms = clock_steady_ms() + step_ms / 2 + arc4random_uniform(step_ms / 2);
    backoff->cause = *cause;
}

void backoff_complain(struct backoff *backoff, const char *what_now)
{
    if (backoff->has_complained || backoff->failures < 2)
        return;
    notice("%s; %s", backoff->cause.message, what_now);
    backoff->has_complained = true;
}

void backoff_succeed(struct backoff *backoff)
{
    if (backoff->has_complained)
        notice("the server is back");
    if (backoff->failures)
        *backoff = (struct backoff){};
}

int backoff_wait_ms(const struct backoff *backoff)
{
    return (int)MAX(backoff->retry_at_ms - clock_steady_ms(), 0);
}

bool backoff_has_lasted(const struct backoff *backoff, int64_t ms)
{
    return backoff->failures && clock_steady_ms() - backoff->since_ms >= ms;
}
