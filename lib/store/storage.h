/* Where journal segments and tables are kept: objects to put, get in ranges and remove. */
#pragma once

#include "base/buffer.h"

#define TABLES_FOLDER "tables"

/* Names are relative paths that the server made. */
struct storage {
    const char *root;
};

/* The object is not synced. */
int storage_put(const struct storage *, const char *name, struct span, struct error *);

/* Appends a range. If the object is missing or too short, the error is E_DAMAGED. */
int storage_get(const struct storage *, const char *name, uint64_t offset, size_t size,
                struct buffer *, struct error *);

/* The same for many small ranges of a few objects, which it keeps open. All zeros is ready. */
struct storage_reader {
    struct {
        char name[32]; /* "" if it is free */
        int fd;
    } open[8];
    unsigned next;
};

int storage_read(const struct storage *, struct storage_reader *, const char *name, uint64_t offset,
                 size_t size, struct buffer *, struct error *);
void storage_reader_clear(struct storage_reader *);

int storage_remove(const struct storage *, const char *name, struct error *);

/* Gives the disk blocks of a range back. It reads as zeros afterwards. */
int storage_erase(const struct storage *, const char *name, uint64_t offset, uint64_t size,
                  struct error *);

/* Visits every object below a folder. The visitor may remove it. */
void storage_list(const struct storage *, const char *folder,
                  void (*visit)(void *context, const char *name), void *context);

/* The disk space of every object that is not below a folder, and the space that is left. */
int64_t storage_used_bytes(const struct storage *, const char *except_folder);
int64_t storage_free_bytes(const struct storage *);

/* The object's place in the file system. The caller frees it. */
char *storage_path(const struct storage *, const char *name);
