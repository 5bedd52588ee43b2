/* A binary min-heap of pointers, for merging sorted runs. Inline, so that comparisons are too. */
#pragma once

#include "base/memory.h"

/* heap.items[0] is the least. All zeros is an empty heap; free(heap.items) releases it. */
typedef ARRAY(void *) heap_t;
typedef bool heap_before_fn(const void *, const void *);

/* Restores the order after the least item has changed. */
static inline void heap_sift(heap_t *heap, heap_before_fn *before)
{
    void **items = heap->items;

    for (size_t at = 0, child; (child = 2 * at + 1) < heap->count; at = child) {
        void *item = items[at];

        child += child + 1 < heap->count && before(items[child + 1], items[child]);
        if (!before(items[child], item))
            break;
        items[at] = items[child];
        items[child] = item;
    }
}

static inline void heap_push(heap_t *heap, void *item, heap_before_fn *before)
{
    size_t at = heap->count;

    *array_push(heap) = item;
    for (; at && before(item, heap->items[(at - 1) / 2]); at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = item;
}

static inline void heap_pop(heap_t *heap, heap_before_fn *before)
{
    heap->items[0] = heap->items[--heap->count];
    heap_sift(heap, before);
}
