/* Whole-file reads and writes. */
#pragma once

#include "base/buffer.h"

/* Appends a file's content, whatever size it claims to have. On failure errno is the cause. */
int file_read(const char *path, struct buffer *, struct error *);

/* Replaces a file atomically and durably. Only its owner may read it. */
int file_replace(const char *path, struct span, struct error *);

/* Creates the directories above `path` that are missing, with mode 0700. */
int file_make_parents(const char *path, struct error *);

/* Makes a file's name durable by syncing the directory that holds it. */
int file_sync_name(const char *path, struct error *);

/* These retry until all is transferred. They return -1 and set errno; an early end is ENODATA. */
int fd_write_all(int fd, struct span);
int fd_read_all(int fd, void *bytes, size_t size);
