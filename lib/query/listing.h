/* The events of a scan of one trace, in order, from any point. */
#pragma once

#include "base/heap.h"
#include "query/feed.h"

/* An event's place in its trace: the order columns. */
struct position {
    int64_t key[ORDER_COLUMN_COUNT];
};

#define POSITION_START ((struct position){{INT64_MIN, INT64_MIN, INT64_MIN}})

/* For qsort() and bsearch(). */
int position_compare(const void *, const void *);

/* A cursor is a position as opaque text, tied to its trace. The caller frees it. */
char *cursor_format(uint64_t trace, struct position);
int cursor_parse(const char *cursor, uint64_t trace, struct position *, struct error *);

/* An open row group, at one of its rows. */
struct run {
    struct slice slice; /* first, so that one converts to the other */
    struct position position;
    size_t row, selected;
    struct series *columns; /* all of the schema's */
    void *layout;           /* for whoever writes the events */
};

struct listing {
    struct feed *feed;
    struct candidates *candidates;
    struct position after;
    bool is_lazy;  /* a run's `columns` has only the order columns */
    size_t opened; /* of the candidates */
    heap_t runs;
    bool has_taken;
};

/* The scan must have been planned. An open listing must not move. */
void listing_open(struct listing *, struct scan *, struct position after);
/* Lists these row groups, which it sorts, and leaves it to the caller to read their columns. */
void listing_open_lazy(struct listing *, struct scan *, struct candidates *);
void listing_close(struct listing *);

/* Returns 1 and a run that is at the next event until the next call; 0 at the end; or -1. */
int listing_next(struct listing *, struct run **, struct error *);
