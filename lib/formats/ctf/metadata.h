/* What a trace's metadata file says, in either version of CTF. */
#pragma once

#include "formats/ctf/rows.h"

enum { METADATA_MAX_BYTES = 64 << 20 };

struct stream_class {
    const struct node *packet_context, *event_header, *event_context;
    struct map events;
    uint64_t frequency; /* 0 if it has no clock */
    int64_t offset_ns;
    bool is_wall_clock;
    json_t *visible;
};

struct metadata {
    struct compiler compiler;
    json_t *fragments, *environment;
    const char *uid; /* or NULL */
    const struct node *packet_header;
    struct map streams;
    bool has_events, tells_of_tasks, lacks_task_contexts;
};

/* Whether a file that is named "metadata", and starts with these bytes, is CTF's. */
bool is_ctf_metadata(struct span start);

/* Appends the text in some packets of metadata, so that it can stand as a file of plain text. */
void metadata_put_text(struct buffer *, struct span packets, bool is_start);

/* metadata_clear() is needed even on failure. */
int metadata_read(struct metadata *, struct span file, struct error *);
void metadata_clear(struct metadata *);

/* Where a header gives no id, the only class is meant. These return NULL if there is none. */
void *class_by_id(const struct map *classes, const struct cursor *, enum meaning);

/* It rounds as babeltrace2 does. */
static inline int64_t cycles_to_ns(uint64_t cycles, uint64_t frequency)
{
    if (frequency == NS_PER_S)
        return (int64_t)MIN(cycles, INT64_MAX);
    return (int64_t)MIN(1e9 * (double)cycles / (double)frequency, 9e18);
}
