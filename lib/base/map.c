#include "base/map.h"

#include <assert.h>

#include "base/memory.h"

enum { SMALL_CAPACITY = 4096 };

static void grow(struct map *map)
{
    struct map grown = {.count = map->count, .capacity = MAX(2 * map->capacity, 16)};
    size_t position = 0;

    grown.entries = allocate(grown.capacity, sizeof *grown.entries);
    for (struct map_entry *entry; (entry = map_next(map, &position));)
        *map_probe(&grown, entry->key) = *entry;
    free(map->entries);
    *map = grown;
}

void map_put(struct map *map, uint64_t key, const void *value)
{
    assert(value);
    /* A collision is a mispredicted branch, so a table that fits the cache is kept emptier. */
    if ((map->capacity < SMALL_CAPACITY ? 8 : 2) * map->count >= map->capacity)
        grow(map);
    struct map_entry *entry = map_probe(map, key);

    map->count += !entry->value;
    *entry = (struct map_entry){key, (void *)value};
}

/* The entries that follow may have probed past the one that goes, so they are placed again. */
void *map_remove(struct map *map, uint64_t key)
{
    void *value = map_get(map, key);

    if (!value)
        return nullptr;
    size_t mask = map->capacity - 1, at = map_probe(map, key) - map->entries;

    map->entries[at].value = nullptr;
    map->count--;
    while (map->entries[at = (at + 1) & mask].value) {
        struct map_entry moved = map->entries[at];

        map->entries[at].value = nullptr;
        *map_probe(map, moved.key) = moved;
    }
    return value;
}

struct map_entry *map_next(const struct map *map, size_t *position)
{
    while (*position < map->capacity)
        if (map->entries[(*position)++].value)
            return &map->entries[*position - 1];
    return nullptr;
}

void map_clear(struct map *map, void (*release)(void *))
{
    size_t position = 0;

    for (struct map_entry *entry; release && (entry = map_next(map, &position));)
        release(entry->value);
    free(map->entries);
    *map = (struct map){};
}
