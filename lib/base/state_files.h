/* Directories that one process has at a time, and the documents that it keeps in them. */
#pragma once

#include <sys/file.h>

#include "base/json.h"

/*
 * A lock on a directory ends with its process, however that ends. `flags` is 0 or LOCK_NB. Returns
 * the descriptor that holds it, or -1 with errno.
 */
int directory_lock(const char *path, int flags);

/* The same for a private directory that it makes if need be, without waiting. */
int directory_claim(const char *path, struct error *);

/* The caller owns the result. If the file cannot be read, errno is the cause. */
json_t *json_load_object(const char *path, struct error *);

/* Atomically and durably. */
int json_save(const char *path, const json_t *, struct error *);
