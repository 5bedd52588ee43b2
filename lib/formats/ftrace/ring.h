/* Reads the events of one ring buffer in order, and reports what is missing from it. */
#pragma once

#include "formats/ftrace/dat.h"
#include "table/loss.h"
#include "table/tie.h"

/* What the rings of a capture share. */
struct ring_context {
    struct subbuffer_layout layout;
    const struct timeline *timeline;
    json_t *loss;       /* if NULL, nobody would learn of damaged storage, so that is an error */
    bool ignores_marks; /* the sender reports overruns itself */
    ZSTD_DCtx *decompressor;
};

void ring_context_clear(struct ring_context *);

struct ring {
    /* The next event, after ring_peek(). */
    int64_t ts;
    struct raw_event event;

    /* The loss that the kernel marked just before that event, for a reader to clear. */
    bool follows_loss;
    uint64_t lost_count;

    int64_t number; /* orders rings whose events are equally old */
    struct dat_ring place;
    char *name;

    struct ring_context *context;
    struct subbuffer subbuffer;
    uint64_t subbuffer_position, position; /* in the stream: of this one, and of what follows */
    bool has_marked_loss;

    struct tie_counter ties;

    struct window window;
    struct buffer chunk;
    size_t chunk_used;
    int64_t chunks_left; /* or -1 before the count is read */

    bool has_gap; /* which ends at the next event */
    struct loss gap;
    struct error gap_reason;
};

void ring_open(struct ring *, const struct dat_ring *, struct ring_context *);
void ring_close(struct ring *);

/* Returns 1 with the next event, 0 at the end, or -1. Damage is not an error but a loss. */
int ring_peek(struct ring *, struct error *);

/* Moves past the peeked event, whose payload lasts until the next peek. Returns its tie. */
static inline uint64_t ring_take(struct ring *ring)
{
    subbuffer_pass(&ring->subbuffer, &ring->event);
    return tie_next(&ring->ties, ring->ts);
}

/* The place before the next event, in a ring that is not compressed. */
json_t *ring_checkpoint(const struct ring *);
int ring_restore(struct ring *, json_t *checkpoint, struct error *);
