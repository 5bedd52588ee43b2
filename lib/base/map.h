/* A hash table from 64-bit keys to pointers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct map_entry {
    uint64_t key;
    void *value; /* NULL in a free entry */
};

/* All zeros is an empty map. It does not own its values. */
struct map {
    struct map_entry *entries;
    size_t count, capacity;
};

/* Spreads a key over the high bits of the result. */
static inline uint64_t hash_u64(uint64_t key)
{
    return (key ^ key >> 29) * 0x9e3779b97f4a7c15;
}

static inline struct map_entry *map_probe(const struct map *map, uint64_t key)
{
    for (size_t at = hash_u64(key) >> (64 - __builtin_ctzll(map->capacity));; at++) {
        struct map_entry *entry = &map->entries[at & (map->capacity - 1)];

        if (entry->key == key || !entry->value)
            return entry;
    }
}

static inline void *map_get(const struct map *map, uint64_t key)
{
    return map->count ? map_probe(map, key)->value : nullptr;
}

/* Adds or replaces. The value is not NULL. */
void map_put(struct map *, uint64_t key, const void *value);

/* Returns the value that the key had, or NULL. */
void *map_remove(struct map *, uint64_t key);

/* Iterates in no particular order: start with *position = 0; NULL is the end. */
struct map_entry *map_next(const struct map *, size_t *position);

/* Empties the map, first passing each value to `release` unless that is NULL. */
void map_clear(struct map *, void (*release)(void *));
