/* Events as CSV, with one column for each that any selected type has. */
#pragma once

#include "query/listing.h"

struct event_csv {
    int64_t wall_offset; /* or TIME_UNKNOWN */
    ARRAY(const char *) paths;
    struct map layouts;
};

/* Writes the header. */
void event_csv_open(struct event_csv *, const struct scan *, int64_t wall_offset, struct buffer *);
void event_csv_clear(struct event_csv *);

/* Writes a line. */
void put_event_csv(struct event_csv *, struct run *, struct buffer *);
