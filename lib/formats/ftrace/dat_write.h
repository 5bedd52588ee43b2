/* The parts of writing a trace.dat of version 6 that whole files and cuts share. */
#pragma once

#include "formats/ftrace/dat.h"

/* Starts a file with the dat's formats and symbols. More options may follow, and then their end. */
void dat_put_header(struct buffer *, const struct dat *, const struct subbuffer_layout *,
                    uint32_t cpu_count, struct span task_names);
void dat_put_option(struct buffer *, const struct dat *, enum dat_id, const char *text);

struct ring_table {
    struct subbuffer_layout layout;
    const char *clock; /* or NULL */
    uint32_t cpu_count;
    const uint64_t *sizes; /* of each CPU's sub-buffers */
};

/* Appends what goes at `offset` in the file, up to where the first ring begins. */
void dat_put_ring_table(struct buffer *, const struct ring_table *, uint64_t offset);

/* Packs events into sub-buffers. Start with {layout}; free `pages` at the end. */
struct ring_writer {
    struct subbuffer_layout layout;
    struct buffer pages;
    size_t used; /* of the last one's room for events */
    uint64_t time;
    bool has_loss, page_follows_loss;
    uint64_t lost_count, page_lost_count; /* or 0 if unknown */
};

/* The payload is one that a sub-buffer of this size held. */
void ring_writer_add(struct ring_writer *, uint64_t time, struct span payload);

/* Marks loss before the next event. */
void ring_writer_lose(struct ring_writer *, uint64_t count);

/* Completes the sub-buffers, with an empty one for any loss that no event follows. */
void ring_writer_finish(struct ring_writer *);
