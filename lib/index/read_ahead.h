/* Loads frames, and meanwhile has spare cores decompress those that follow them in their stream. */
#pragma once

#include "store/segment.h"

struct read_ahead;

struct read_ahead *read_ahead_new(const struct storage *);
void read_ahead_free(struct read_ahead *);

/* For when no core is spare: a frame is then best decompressed as it is wanted, into the cache. */
void read_ahead_forgo(struct read_ahead *);

/* As frame_load() does. The frame is one of the stream's, which must outlast the read-ahead. */
int read_ahead_load(struct read_ahead *, const struct stream_index *, const struct frame_place *,
                    struct buffer *, struct error *);
