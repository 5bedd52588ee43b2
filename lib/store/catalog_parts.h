/* What the catalog's files share. */
#pragma once

#include "store/catalog.h"

struct catalog {
    struct database *database;
    const char *project; /* what it is confined to, or NULL */
    int64_t server;      /* that it acts for */
    bool is_new;
};

/* The condition that confines a statement. Its first argument is catalog->project. */
#define IN_PROJECT " project = coalesce(?1, project) "

#define EXTENT_COLUMNS "segment, turn, frames"
constexpr int EXTENT_COLUMN_COUNT = 3;

/* Adds the frames of a row that starts with those columns. */
void catalog_read_extent(struct statement *row, struct trace_index *);

/* The frames are all in that segment. The trace grows by the index's counts of bytes. */
void catalog_add_extent(struct catalog *, uint64_t id, uint64_t segment,
                        const struct trace_index *);

/* Notes that the segment has frames that no extent lists. */
void catalog_scrub_segment(struct catalog *, uint64_t segment);

/* Forgets a trace's events. The files that held them are then stale, and get rewritten. */
void catalog_drop_parts(struct catalog *, uint64_t trace);

typedef bool frame_test_fn(const void *context, const struct stream_label *,
                           const struct frame_place *);

/* These forget all of a trace's frames, or those that a test picks. */
void catalog_drop_extents(struct catalog *, uint64_t id);
void catalog_drop_frames(struct catalog *, uint64_t id, frame_test_fn *, const void *context);

/* A hash of the host and the labels, in which twins agree. */
int64_t likeness_of(const json_t *description);

/* The trace that a closing upload repeats, or 0. */
uint64_t catalog_choose_twin(struct catalog *, uint64_t id, const json_t *closing);

/* Before an index job's entry for a trace is published: marks where that job started. */
void catalog_add_mark(struct catalog *, const json_t *entry);

/* Records how many sets of symbols a trace was decoded with: {KEY: COUNT}. */
void catalog_add_symbol_uses(struct catalog *, uint64_t trace, json_t *uses);

/*
 * Has a trace indexed afresh if there are more of those by now; or if `id` is a set of symbols, all
 * that wanted it.
 */
void catalog_apply_new_symbols(struct catalog *, uint64_t id);
