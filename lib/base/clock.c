#include "base/clock.h"

#include <ctype.h>
#include <errno.h>
#include <stdckdint.h>

int64_t clock_now_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

int64_t time_add(int64_t a, int64_t b)
{
    int64_t sum;

    if (ckd_add(&sum, a, b))
        return b < 0 ? INT64_MIN : INT64_MAX;
    return sum;
}

/* A point and nine digits. */
static void put_fraction(struct buffer *out, uint64_t ns)
{
    put_decimal(out, NS_PER_S + ns);
    out->bytes[out->size - 10] = '.'; /* over the 1 that kept the leading zeros */
}

void put_seconds(struct buffer *out, int64_t ns)
{
    uint64_t size = ns < 0 ? -(uint64_t)ns : (uint64_t)ns;

    if (ns < 0)
        put_byte(out, '-');
    put_decimal(out, size / NS_PER_S);
    put_fraction(out, size % NS_PER_S);
}

void put_rfc3339(struct buffer *out, int64_t ns)
{
    /* Neighbouring events share their second, and the calendar is the slow part. */
    static thread_local time_t known_second;
    static thread_local char known_text[32];
    int64_t fraction = ns % NS_PER_S;
    time_t second = ns / NS_PER_S - (fraction < 0);
    struct tm calendar;

    if (second != known_second || !known_text[0]) {
        strftime(known_text, sizeof known_text, "%FT%T", gmtime_r(&second, &calendar));
        known_second = second;
    }
    put_string(out, known_text);
    put_fraction(out, fraction < 0 ? fraction + NS_PER_S : fraction);
    put_byte(out, 'Z');
}

/* Reads ".digits", if that is next, as a part of `unit`. */
static int64_t take_fraction(const char **text, int64_t unit)
{
    int64_t sum = 0;

    if (**text == '.' && isdigit((unsigned char)(*text)[1]))
        while (isdigit((unsigned char)*++*text))
            sum += (**text - '0') * (unit /= 10);
    return sum;
}

bool parse_rfc3339(const char *text, int64_t *ns)
{
    struct tm calendar = {};

    text = strptime(text, "%Y-%m-%d", &calendar);
    if (!text || !*text || !strchr("Tt ", *text) || !(text = strptime(text + 1, "%T", &calendar)))
        return false;
    int64_t fraction = take_fraction(&text, NS_PER_S);
    int day = calendar.tm_mday;

    text = strptime(text, "%z", &calendar);
    if (!text || *text)
        return false;
    long zone_offset = calendar.tm_gmtoff;

    calendar.tm_wday = -1; /* it stays so if the time does not fit a 32-bit time_t */
    return !ckd_mul(ns, (int64_t)timegm(&calendar) - zone_offset, NS_PER_S) &&
           calendar.tm_wday >= 0 && calendar.tm_mday == day && !ckd_add(ns, *ns, fraction);
}

bool parse_duration(const char *text, int64_t *ns)
{
    static const struct {
        const char *name;
        int64_t ns;
    } units[] = {
        {"ns", 1},
        {"us", 1000},
        {"ms", NS_PER_MS},
        {"s", NS_PER_S},
        {"m", 60 * NS_PER_S},
        {"h", 3600 * NS_PER_S},
        {"d", 86400 * NS_PER_S},
        {"w", 604800 * NS_PER_S},
    };
    const char *unit = text + strspn(text, "0123456789.");
    const char *fraction = text + strspn(text, "0123456789");

    if (fraction == text || fraction - text > 18)
        return false;
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strcmp(unit, units[i].name) == 0)
            return !ckd_mul(ns, strtoll(text, nullptr, 10), units[i].ns) &&
                   !ckd_add(ns, *ns, take_fraction(&fraction, units[i].ns)) && fraction == unit;
    return false;
}

bool parse_integer(const char *text, int64_t *value)
{
    char *end;

    errno = 0;
    *value = strtoll(text, &end, 10);
    return isdigit((unsigned char)text[*text == '-']) && !*end && !errno;
}
