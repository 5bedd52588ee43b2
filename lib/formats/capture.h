/* What a decoder reads: a trace's named streams, by position, however they arrived. */
#pragma once

#include "proto/frame.h"

struct stream {
    struct stream_label label;
    uint64_t size;

    /*
     * Appends the piece of the stream that holds `position`, and tells where that piece starts.
     * E_DAMAGED means that this piece is gone; others may still load.
     */
    int (*load)(const struct stream *, uint64_t position, struct buffer *, uint64_t *start,
                struct error *);
    void *source;
};

struct capture {
    ARRAY(struct stream) streams;
    int64_t watermark; /* the streams hold every event before this; INT64_MAX once closed */

    /* Where several decoders each take a share of the events and their loss, this one's number. */
    unsigned share, other_shares;

    /*
     * The paths of the only columns that will be read, between spaces; or NULL. A decoder may then
     * leave the others out, and the checkpoint too.
     */
    const char *columns;

    /* Adds every set of symbols that is stored under a key. */
    int (*load_symbols)(void *source, const char *key, struct buffers *, struct error *);
    void *symbol_source;
};

uint64_t capture_size(const struct capture *);

/* The first stream with this content, or NULL. */
const struct stream *capture_find(const struct capture *, enum content);

/* A moving view of a stream. Start with {.stream = stream}; free window.loaded at the end. */
struct window {
    const struct stream *stream;
    struct buffer loaded;
    uint64_t start;
};

/* Up to `size` bytes: fewer only where the stream ends. They are valid until the next call. */
int window_read(struct window *, uint64_t position, size_t size, struct span *, struct error *);
