/* A trace's id: 64 random bits other than zero, written as 16 hexadecimal digits. */
#pragma once

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define TRACE_ID_FORMAT "%016" PRIx64

enum { TRACE_ID_DIGITS = 16 };

/* Zero if the text is not an id. Accepts NULL. */
static inline uint64_t trace_id_parse(const char *text)
{
    bool is_id =
        text && strspn(text, "0123456789abcdef") == TRACE_ID_DIGITS && !text[TRACE_ID_DIGITS];

    return is_id ? strtoull(text, nullptr, 16) : 0;
}
