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

/* A cluster's segments are not numbered in order, so frames are put in order by their position. */
#define EXTENT_COLUMNS "stream, content, byte_order, word_size, segment, frames"
constexpr int EXTENT_COLUMN_COUNT = 6;
#define EXTENT_ORDER "first_position, stream"

/* Adds the frames of a row that starts with those columns. */
void catalog_read_extent(struct statement *row, struct trace_index *);

/* The stream's frames are all in one segment. The caller must have raised the trace's turn. */
void catalog_add_extent(struct catalog *, uint64_t trace, const struct stream_index *);

/* The same for all the streams of a trace that has grown by them. */
void catalog_add_frames(struct catalog *, uint64_t id, const struct trace_index *);

/* Notes that the segment has frames that no extent lists. */
void catalog_scrub_segment(struct catalog *, uint64_t segment);

/* Forgets a trace's events. The files that held them are then stale, and get rewritten. */
void catalog_drop_parts(struct catalog *, uint64_t trace);

/* Forgets the frames of a stream that lie within from..to, or of all streams if that is NULL. */
void catalog_drop_extents(struct catalog *, uint64_t trace, const char *stream, int64_t from,
                          int64_t to);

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
