/* Allocation that cannot fail, growable arrays and arenas. */
#pragma once

#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/error.h"

constexpr size_t KIB = 1 << 10;
constexpr size_t MIB = 1 << 20;
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* The status with which a process exits when memory runs out. Workers run under a limit. */
enum { EXIT_OUT_OF_MEMORY = 71 };

#define NEVER_NULL [[nodiscard, gnu::returns_nonnull]]

/* Zeroed memory for `count` items. */
NEVER_NULL void *allocate(size_t count, size_t item_size);
/* As malloc(), for libraries that let the program choose. */
NEVER_NULL void *allocate_bytes(size_t size);
/* Resizes `items`, which may be NULL. New memory is not zeroed. */
NEVER_NULL void *reallocate(void *items, size_t count, size_t item_size);
/* Returns what another allocator returned, unless that is NULL. */
NEVER_NULL void *allocated(void *memory);
NEVER_NULL char *string_copy(const char *);
PRINTF_LIKE(1) NEVER_NULL char *string_format(const char *format, ...);

/* A growable array. All zeros is an empty one; free(array.items) releases it. */
#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                      \
        size_t count, capacity;                                                                    \
    }

/* Adds a zeroed item and returns its address, which holds until the next push. */
#define array_push(array)                                                                          \
    ((array)->items =                                                                              \
         array_extend((array)->items, (array)->count, &(array)->capacity, sizeof *(array)->items), \
     &(array)->items[(array)->count++])

#define array_each(item, array)                                                                    \
    for (typeof(*(array)->items) *(item) = (array)->items;                                         \
         (item) && (item) < (array)->items + (array)->count; (item)++)

#define array_sort(array, compare)                                                                 \
    ((array)->count ? qsort((array)->items, (array)->count, sizeof *(array)->items, compare)       \
                    : (void)0)

/* -1, 0 or 1, for comparison functions. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline void *array_extend(void *items, size_t count, size_t *capacity, size_t item_size)
{
    if (!items || count == *capacity) {
        *capacity = count ? 2 * count : 4;
        items = reallocate(items, *capacity, item_size);
    }
    memset((char *)items + count * item_size, 0, item_size);
    return items;
}

/* Many small allocations with one lifetime. All zeros is an empty arena. */
struct arena {
    struct arena_block *blocks;
    size_t size_bytes;
};

/* Zeroed memory, aligned for a 64-bit value. */
NEVER_NULL void *arena_allocate(struct arena *, size_t size);
/* A copy of `size` bytes with a NUL after it. */
NEVER_NULL char *arena_copy(struct arena *, const void *bytes, size_t size);
/* Frees everything and leaves the arena empty. */
void arena_clear(struct arena *);
