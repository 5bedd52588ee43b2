/* The LTTng and CTF traces under a directory, each session of them read as one tar archive. */
#pragma once

#include <fts.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/error.h"

struct tar_file {
    char *path;
    struct stat status;
};

struct tar {
    char *root;
    ARRAY(struct tar_file) files;
    uint64_t size_bytes, fingerprint; /* of the files, as they were when they were listed */

    struct archive *archive;
    struct buffer pending;
    size_t next_file, pending_used;
    const void *passing; /* bytes that are where the reader wants them already */
    bool is_abandoned;
    int fd;
    uint64_t left;
};

struct tars {
    struct tar **items;
    size_t count, capacity;
};

/* Show it every entry of a walk. Returns true if it has taken a file as part of a trace. */
bool tars_visit(struct tars *, FTSENT *);
void tars_clear(struct tars *);

/* An input_fn, whose context is a struct tar. */
ssize_t tar_read(void *context, void *bytes, size_t size, struct error *);
