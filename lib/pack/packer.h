/* Cuts a capture file into frames, less any outer gzip or zstd, compressing on spare cores. */
#pragma once

#include "pack/unwrapper.h"
#include "proto/frame.h"

/* The name of the stream that holds an uploaded file. */
#define FILE_STREAM "file"

struct packer;

struct packer *packer_new(input_fn *, void *context);
void packer_free(struct packer *);

/* The first bytes of the plain content, before any frame is taken. */
int packer_peek(struct packer *, struct span *, struct error *);

/* Frames will be for this trace, and start at a position where an earlier packer's frame ended. */
void packer_aim(struct packer *, uint64_t trace, uint64_t position);

/* Also writes the plain content to a file, from its start. Call it before any frame is taken. */
void packer_copy_to(struct packer *, int fd);

/*
 * After the last frame: appends the CLOSE, with the digest by which the server knows a capture that
 * it has already. `name` is the one that the user chose for the trace, or NULL.
 */
void packer_put_close(struct packer *, const char *name, struct buffer *out);

/* Returns 1 with the next frame, which lasts until the next call; 0 at the end; or -1. */
int packer_next(struct packer *, struct span *frame, struct error *);
