/* Traces as they stand at one moment: their tables, and the tail that is not in tables yet. */
#pragma once

#include "index/stored_trace.h"
#include "index/table_reader.h"

struct part {
    struct table_source *source; /* NULL in a snapshot without SNAPSHOT_TABLES */
    uint64_t rows;
    int64_t first_ts, last_ts;
    bool is_side_band;
};

struct trace_view {
    struct trace *trace;
    struct stored_trace *stored; /* if it has a tail to decode, or with SNAPSHOT_FRAMES */
    uint64_t tail_bytes;
    ARRAY(struct part) parts;
    int64_t parts_from_ts; /* those that end before it are left out */
    json_t *loss;
    int64_t wall_offset;
    const char *boot_id; /* or NULL */
    bool is_usable;
    struct error why_not;
};

enum snapshot_needs { SNAPSHOT_TAILS = 1, SNAPSHOT_TABLES = 2, SNAPSHOT_FRAMES = 4 };

struct snapshot_request {
    const char *selector;
    unsigned needs;
    int64_t before_sequence; /* for paging; 0 starts with the newest */
    size_t limit;            /* or 0 */
    int64_t since_ns;        /* on the wall clock: parts that end before it may be left out; or 0 */
    const char *columns;     /* all that tails need have, as in a capture; or NULL */
};

struct snapshot {
    struct traces traces;
    ARRAY(struct trace_view) views; /* newest first */
    bool has_more;
    struct table_reader tables;
};

/* snapshot_close() is needed even on failure. */
int snapshot_open(struct snapshot *, struct store *, struct snapshot_request, struct error *);
void snapshot_close(struct snapshot *);

/* Adds the schemas of the parts that were left out to the tables. */
void snapshot_add_old_schemas(struct snapshot *);

static inline int view_check_usable(const struct trace_view *view, struct error *err)
{
    if (!view->is_usable)
        *err = view->why_not;
    return view->is_usable ? 0 : -1;
}

/* Whether more events may come. */
static inline bool view_is_growing(const struct trace_view *view)
{
    return view->trace->state == TRACE_LIVE || view->trace->state == TRACE_INTERRUPTED;
}

/* The time before which a growing trace has all its events, or TIME_UNKNOWN. */
int64_t view_watermark(const struct trace_view *);

/* What to add to a ts to get the wall clock's time, or TIME_UNKNOWN. */
static inline int64_t view_wall_offset(const struct trace_view *view)
{
    return view->wall_offset;
}

/* Sets that and the boot, by what the capture says, or else by what its sender did. */
void view_find_clock(struct trace_view *);

/* Before that, and without parts: a time on its clock a little before a wall time, or INT64_MIN. */
int64_t trace_time_before(const struct trace *, int64_t wall_ns);

/* Whether the two traces' timestamps are on one clock. */
bool views_share_clock(const struct trace_view *, const struct trace_view *);
