/* Reading the journal's segments, which are frames one after another. */
#pragma once

#include "store/frame_index.h"
#include "store/storage.h"

#define JOURNAL_FOLDER "journal"

struct segment_name {
    char text[40];
};

struct segment_name segment_name(uint64_t segment);

/* Finds the highest number among the segments that exist, or 0. */
int segment_find_last(const struct storage *, uint64_t *last, struct error *);

typedef int segment_visit_fn(void *context, const struct frame *, uint64_t offset, struct error *);

/* Visits the header of each frame that lies within from..to, and steps over damage. */
int segment_scan(const struct storage *, uint64_t segment, uint64_t from, uint64_t to,
                 segment_visit_fn *, void *context, struct error *);

/*
 * Finds where a segment of `size` bytes ends after a crash. Damage after the last mark of a sync is
 * a torn write, which nobody was told is safe: the segment ends before it.
 */
int segment_find_end(const struct storage *, uint64_t segment, uint64_t size, uint64_t *end,
                     struct error *);

/* What reading payloads needs. Start with {storage}. */
struct frame_loader {
    const struct storage *storage;
    ZSTD_DCtx *decompressor;
    struct buffer stored;
    struct storage_reader segments;
    uint64_t segment; /* of the last frame */
    struct segment_name name;
};

/* Appends a frame's plain payload, or fails with E_DAMAGED if it is not as it was written. */
int frame_load(struct frame_loader *, const struct frame_place *, struct buffer *, struct error *);
void frame_loader_clear(struct frame_loader *);
