/* Where journal segments and tables are kept: objects to put, get in ranges and remove. */
#pragma once

#include "base/buffer.h"

#define TABLES_FOLDER "tables"

/*
 * Names are relative paths that the server made. Any number of threads may share a storage.
 *
 * The objects are files below `root`, or else they are in a bucket, and ROOT/cache has copies of
 * parts of them. The cache relies on this: once a name has been read, its content never changes.
 */
struct storage {
    const char *root;
    struct bucket *bucket; /* or NULL */
};

/* `url` is s3://BUCKET/PREFIX, or NULL for files. It sends no request. `root` must outlast it. */
int storage_open(struct storage *, const char *root, const char *url, struct error *);
void storage_close(struct storage *);

/* A file must be new, and is not synced. In a bucket the object is durable, and replaces any. */
int storage_put(const struct storage *, const char *name, struct span, struct error *);

/* Appends a range. The error is E_DAMAGED only if the object is known to be missing or too short.
 */
int storage_get(const struct storage *, const char *name, uint64_t offset, size_t size,
                struct buffer *, struct error *);

/* The same for many small ranges of a few objects, which it keeps open. All zeros is ready. */
struct storage_reader {
    struct {
        char name[32]; /* "" if it is free */
        int fd;
    } open[8];
    unsigned next;
    char window_name[32]; /* of the object that these bytes are from */
    uint64_t window_start;
    struct buffer window;
};

int storage_read(const struct storage *, struct storage_reader *, const char *name, uint64_t offset,
                 size_t size, struct buffer *, struct error *);
void storage_reader_clear(struct storage_reader *);

/* An object that is not there is no error. */
int storage_remove(const struct storage *, const char *name, struct error *);

/* Visits every object below a folder. The visitor may remove it. */
int storage_list(const struct storage *, const char *folder,
                 void (*visit)(void *context, const char *name), void *context, struct error *);

/* The space that is left, which in a bucket is INT64_MAX. */
int64_t storage_free_bytes(const struct storage *);

/* What other programs put before a name: s3://BUCKET/PREFIX or a real path. The caller frees it. */
char *storage_location(const struct storage *);

/*
 * Shrinks a bucket's cache, dropping first what was used longest ago. What has not been used for
 * an hour goes in any case, and 0 empties it. It walks the whole cache: keep it off the event loop.
 */
void storage_trim_cache(const struct storage *, int64_t max_bytes);

/* The rest is about the files below `root`, whether there is a bucket or not. */

/* Gives the disk blocks of a range back. It reads as zeros afterwards. */
int storage_erase(const struct storage *, const char *name, uint64_t offset, uint64_t size,
                  struct error *);

/* The disk space of every file that is not below a folder. */
int64_t storage_used_bytes(const struct storage *, const char *except_folder);

/* The file's place in the file system. The caller frees it. */
char *storage_path(const struct storage *, const char *name);
