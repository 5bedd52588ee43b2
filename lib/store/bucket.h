/* The objects below a prefix in an S3-compatible store. Any number of threads may share one. */
#pragma once

#include "base/buffer.h"

/* `url` is s3://BUCKET or s3://BUCKET/PREFIX. It sends no request. */
struct bucket *bucket_open(const char *url, struct error *);
void bucket_close(struct bucket *);

/* The URL, with no slash at the end. */
const char *bucket_location(const struct bucket *);

int bucket_put(struct bucket *, const char *name, struct span, struct error *);

/*
 * Fills an empty buffer with a range of one byte or more. It gets less only if the store says that
 * the object ends there, and nothing if it says that there is no such object.
 */
int bucket_get(struct bucket *, const char *name, uint64_t offset, size_t size, struct buffer *,
               struct error *);

int bucket_remove(struct bucket *, const char *name, struct error *);

int bucket_list(struct bucket *, const char *folder, void (*visit)(void *context, const char *name),
                void *context, struct error *);
