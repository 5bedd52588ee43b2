/*
 * Chosen columns of one trace's events, of several types, in time order. Row groups are decoded
 * ahead, on spare cores.
 */
#pragma once

#include "query/scan.h"

enum { PROJECTION_MAX_COLUMNS = 16, PROJECTION_MAX_FILTERS = 3 };

/* What to read of one schema. Its user puts it first in a structure of its own. */
struct projection {
    const char *paths[PROJECTION_MAX_COLUMNS];            /* one that is NULL reads as null */
    const struct filter *filters[PROJECTION_MAX_FILTERS]; /* they mark rows, and remove none */
};

/* An open row group, at one of its rows. */
struct lane {
    int64_t ts;
    size_t row;
    const struct projection *projection;
    struct series columns[PROJECTION_MAX_COLUMNS];
    uint8_t *passes[PROJECTION_MAX_FILTERS];
};

/* CELL_NULL if the event has no value. Text is in the merge's pool; JSON lasts as the lane does. */
static inline uint64_t lane_cell(const struct lane *lane, size_t column)
{
    const struct vector *vector = &lane->columns[column].vector;

    return vector->cells[vector->codes[lane->row]];
}

static inline int64_t lane_number(const struct lane *lane, size_t column, int64_t otherwise)
{
    uint64_t cell = lane_cell(lane, column);

    return cell == CELL_NULL ? otherwise : (int64_t)cell;
}

static inline const struct text *lane_text(const struct lane *lane, size_t column)
{
    uint64_t cell = lane_cell(lane, column);

    return cell == CELL_NULL ? nullptr : cell_text(cell);
}

/* Every row passes a filter that is NULL. */
static inline bool lane_passes(const struct lane *lane, size_t filter)
{
    return !lane->passes[filter] || lane->passes[filter][lane->row];
}

/* Called once for each schema. NULL leaves its events out. The result must outlast the merge. */
typedef const struct projection *project_fn(void *context, const struct schema *);

struct merge;

/* The scan must have been planned. The merge keeps to its types and times, but not to its filter.
 */
struct merge *merge_new(struct scan *, const struct trace_view *, struct text_pool *, project_fn *,
                        void *context);
void merge_free(struct merge *);

/* Returns 1 and a lane that is at the next event until the next call; 0 at the end; or -1. */
int merge_next(struct merge *, const struct lane **, struct error *);

struct time_range {
    int64_t from, to;
};

/* The part of a planned scan's times in which a trace has events. It is empty if there is none. */
struct time_range scan_time_range(const struct scan *, const struct trace_view *);
