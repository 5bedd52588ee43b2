/* Binary search in a sorted array. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The last item whose key is at most this one, or NULL. An item begins with its key, a uint64_t. */
static inline const void *search_at_most(const void *items, size_t count, size_t item_size,
                                         uint64_t key)
{
    const char *found = nullptr;

    for (const char *low = items; count;) {
        const char *middle = low + count / 2 * item_size;

        if (*(const uint64_t *)middle <= key) {
            found = middle;
            low = middle + item_size;
            count--;
        }
        count /= 2;
    }
    return found;
}
