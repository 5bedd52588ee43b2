/*
 * The files of a trace that is a directory, as they lie in a tar archive or come as a live
 * trace's streams. Their names are only labels.
 */
#pragma once

#include "base/output.h"
#include "formats/capture.h"
#include "table/loss.h"

struct member {
    const char *path, *name; /* the name is the path's last part */
    const struct stream *stream;
    uint64_t offset, size;
};

struct members {
    ARRAY(struct member) list; /* by directory, then by name */
    bool is_cut;               /* the archive ends early */
    struct arena memory;
};

bool is_tar(struct span start_of_file);

/* Lists the regular files that are not hidden. members_clear() is needed even on failure. */
int members_read(struct members *, const struct capture *, struct error *);
void members_clear(struct members *);

/* Writes them as a tar archive. */
int members_export(const struct members *, struct output *, struct error *);

/* Adds to a list of loss if the archive ends early. */
void members_report_loss(const struct members *, json_t *loss);

/* The first member after this one that is in another directory. */
const struct member *members_next_directory(const struct members *, const struct member *);

/* Like window_read(), within a member. The window may last have been on another. */
int member_read(struct window *, const struct member *, uint64_t position, size_t size,
                struct span *, struct error *);
