/* Events as lines for people: time, CPU, task, type and fields, and then any stack. */
#pragma once

#include "query/listing.h"

/* All zeros is ready. */
struct event_text {
    size_t type_width; /* the widest so far */
    struct map layouts;
    struct buffer scratch;
};

/* No line starts with a brace, and none holds a control character. */
void put_event_text(struct event_text *, struct run *, struct buffer *);
void event_text_clear(struct event_text *);
