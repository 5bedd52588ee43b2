/*
 * Many objects at once. A request to a bucket is mostly waiting, and an upload or a query may have
 * hundreds of small files. With local storage these add nothing.
 */
#pragma once

#include "base/json.h"
#include "store/storage.h"

struct wanted_byte {
    const char *name;
    uint64_t offset;
};

/* Brings the blocks with these bytes into the cache. A failure is left for the reader to meet. */
void transfers_prefetch(const struct storage *, const struct wanted_byte *, size_t count);

/* Removes the objects that an array of strings names. On failure any of them may be left. */
int transfers_remove(const struct storage *, const json_t *names, struct error *);

struct waiting_object {
    char *name;
    struct buffer content;
};

/* Objects that wait to be put together. Start with {storage}. One thread may use it at a time. */
struct put_batch {
    const struct storage *storage;
    ARRAY(struct waiting_object) objects;
    size_t size_bytes;
};

/* As storage_put(), but the object is stored only once put_batch_flush() has succeeded. */
int put_batch_add(struct put_batch *, const char *name, struct span, struct error *);
int put_batch_flush(struct put_batch *, struct error *);

/* Drops what has not been stored. */
void put_batch_clear(struct put_batch *);
