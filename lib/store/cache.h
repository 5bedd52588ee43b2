/*
 * Copies of blocks of a bucket's objects, in ROOT/cache, which processes share without locks.
 *
 * Nothing here fails: what cannot be written, or does not match its checksum, is not in the cache.
 */
#pragma once

#include "store/storage.h"

constexpr size_t CACHE_BLOCK_BYTES = MIB;

/* Whether the block with that byte is likely to be there. */
bool cache_has(const struct storage *, const char *name, uint64_t offset);

/* Appends a range that lies within one block, or returns false. */
bool cache_read(const struct storage *, const char *name, uint64_t offset, size_t size,
                struct buffer *);

/* Keeps bytes that start at a block's start, and end at a block's end or the object's. */
void cache_write(const struct storage *, const char *name, uint64_t offset, struct span);

void cache_forget(const struct storage *, const char *name);

/* See storage_trim_cache(). */
void cache_trim(const struct storage *, int64_t max_bytes);
