/* cmocka, what it needs before it, and what the unit tests share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"

#undef fail /* cmocka has its own */
#include <cmocka.h>

/* A fixed sequence that looks random, so that a failure can be repeated. */
static inline uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005 + 1442695040888963407;
    return *state ^ *state >> 32;
}

/* Compares, and empties the buffer. */
#define assert_wrote(buffer, expected)                                                             \
    do {                                                                                           \
        assert_string_equal(buffer_string(buffer), expected);                                      \
        buffer_free(buffer);                                                                       \
    } while (0)
