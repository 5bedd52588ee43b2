#include "base/memory.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

void *allocated(void *memory)
{
    if (!memory) {
        fputs("out of memory\n", stderr);
        _exit(EXIT_OUT_OF_MEMORY);
    }
    return memory;
}

void *allocate(size_t count, size_t item_size)
{
    return allocated(calloc(MAX(count, 1), item_size));
}

void *allocate_bytes(size_t size)
{
    return allocated(malloc(MAX(size, 1)));
}

void *reallocate(void *items, size_t count, size_t item_size)
{
    return allocated(reallocarray(items, MAX(count, 1), item_size));
}

char *string_copy(const char *string)
{
    return allocated(strdup(string));
}

char *string_format(const char *format, ...)
{
    va_list arguments;
    char *string;

    va_start(arguments, format);
    int size = vasprintf(&string, format, arguments);
    va_end(arguments);
    return allocated(size < 0 ? nullptr : string);
}

struct arena_block {
    struct arena_block *next;
    size_t used, capacity; /* in words */
    uint64_t words[];
};

void *arena_allocate(struct arena *arena, size_t size)
{
    size_t words = size / 8 + (size % 8 != 0);
    struct arena_block *block = arena->blocks;

    if (!block || block->capacity - block->used < words) {
        size_t usual_bytes = MIN(MAX(arena->size_bytes, KIB), 256 * KIB);
        size_t capacity = MAX(words, usual_bytes / 8);

        block = allocate(capacity + sizeof *block / 8 + 1, 8);
        block->capacity = capacity;
        block->next = arena->blocks;
        arena->blocks = block;
        arena->size_bytes += 8 * capacity;
    }
    block->used += words;
    return block->words + block->used - words;
}

char *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    char *copy = arena_allocate(arena, size + 1);

    return size ? memcpy(copy, bytes, size) : copy;
}

void arena_clear(struct arena *arena)
{
    for (struct arena_block *block = arena->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    *arena = (struct arena){};
}
