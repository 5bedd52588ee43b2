/* The events that a request is about: some traces, types and times, and a filter. */
#pragma once

#include "query/filter.h"

/* Each may be NULL, for no restriction. */
struct scope {
    const char *traces, *type, *where, *from, *to;
    bool needs_frames;   /* as well as the tables */
    bool ignores_past;   /* views need not have the parts that end before `from` */
    const char *columns; /* paths between spaces, if no others but the filter's will be read */
};

/* A row group that may hold such events. */
struct candidate {
    const struct trace_view *view;
    const struct table_source *source;
    const struct row_group *group;
    int64_t from, to; /* the times asked for, on this trace's clock */
    const struct filter *filter;
};

struct candidates {
    struct candidate *items;
    size_t count, capacity;
};

struct time_bound {
    bool is_given, is_wall;
    int64_t ns;
};

struct scan {
    struct snapshot snapshot;
    struct arena memory;
    struct filter *filter;
    const char *type;
    struct time_bound from, to;
    bool needs_wall_clock, needs_one_clock;
    bool is_open_ended; /* a live trace has not yet said what types it has */

    ARRAY(const struct schema *) schemas; /* of the selected types */
    bool has_listed_types;

    /* Set by scan_plan(). */
    struct candidates candidates;
    json_t *loss, *skipped;
    size_t used_traces;
};

/* Takes a snapshot and checks the scope against it. scan_close() is needed even on failure. */
int scan_open(struct scan *, struct store *, const struct scope *, struct error *);
void scan_close(struct scan *);

/* Selects other types, as scope.type does. The text must outlast the scan. */
int scan_select_types(struct scan *, const char *type, struct error *);

/* Adds the types that live traces may yet send. Returns false if that was done before. */
bool scan_add_coming_types(struct scan *);

/* Whether a column of this kind can serve a purpose. */
typedef bool kind_test_fn(const void *purpose, enum value_kind, bool is_list);

/*
 * Returns 1 if some selected type has the column in a kind that passes, 0 if not, -1 if none has
 * it.
 */
int scan_use_column(struct scan *, const struct reference *, kind_test_fn *, const void *purpose,
                    struct error *);

/* Checks a filter's columns against the selected types, as scan_open() does for the scope's. */
int scan_check_filter(struct scan *, const struct filter *, struct error *);

/* Finds the row groups, once every column that will be read has been announced. */
int scan_plan(struct scan *, struct error *);

/* The two halves of scan_plan(), for whoever reads several types apart. */
int scan_choose_traces(struct scan *, struct error *);
int scan_find_groups(struct scan *, const char *type, struct candidates *, struct error *);

/*
 * Between the two, this passes on the parts whose events are all of the scan's types and times, and
 * removes them from their traces. It pays no regard to the filter.
 */
typedef void part_fn(void *context, const struct trace_view *, const struct part *);
void scan_take_whole_parts(struct scan *, part_fn *, void *context);

/* One trace's stretch of a planned scan's candidates, which go by trace. It owns nothing. */
struct candidates scan_candidates_of(const struct scan *, const struct trace_view *);

/* Whether any of the row group's times are within the candidate's. */
bool candidate_is_in_time(const struct candidate *);

bool scan_has_usable_trace(const struct scan *);

/* Whether the ts of all usable traces can be compared. */
bool scan_has_one_clock(const struct scan *);
int fail_mixing_clocks(struct error *);

/* The times, on a trace's own clock, from and before which its events are in scope. */
int64_t scan_start_of(const struct scan *, const struct trace_view *);
int64_t scan_end_of(const struct scan *, const struct trace_view *);

/* Opens a slice with the rows that are in scope. slice_close() is needed even on failure. */
int candidate_read(const struct candidate *, struct table_reader *, struct slice *, struct error *);

static inline int scan_read(struct scan *scan, const struct candidate *candidate,
                            struct slice *slice, struct error *err)
{
    return candidate_read(candidate, &scan->snapshot.tables, slice, err);
}
