/* Events as JSON objects. */
#pragma once

#include "query/listing.h"

/* Start with the first two members. */
struct event_json {
    bool quote_integers;
    int64_t wall_offset; /* or TIME_UNKNOWN */
    struct map layouts;
};

void put_event_json(struct event_json *, struct run *, struct buffer *);
void event_json_clear(struct event_json *);
