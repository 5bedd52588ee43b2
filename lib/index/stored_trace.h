/* A trace in the journal, presented to its format's decoder as a capture. */
#pragma once

#include "formats/format.h"
#include "store/store.h"

/* How far a stream has been read, and the longest stretch that was passed over on the way. */
struct progress {
    uint64_t end, skipped_from, skipped_to;
};

struct stored_trace {
    struct trace *trace;
    struct trace_index index;
    struct progress *progress; /* of each stream */
    json_t *checkpoint;
    struct capture capture;
    json_t *symbol_uses; /* how many sets of symbols each key that it asked for had */
    struct store *store;
    struct read_ahead *reader; /* once something has been read */
};

/* The trace must outlast it. Call this within a snapshot; the rest must be outside any. */
struct stored_trace *stored_trace_new(struct store *, struct trace *);
/* The same, but its capture also has what precedes the checkpoint, which grows with its age. */
struct stored_trace *stored_trace_new_whole(struct store *, struct trace *);
void stored_trace_free(struct stored_trace *);

/* Whether there may be events that are not in its tables, and that can be decoded now. */
bool trace_has_tail(const struct trace *);

/* Within a snapshot: about how many bytes those events take in a live capture. */
uint64_t trace_tail_bytes(struct store *, const struct trace *);

/*
 * Appends those events, and brings trace->summary and the checkpoint up to date. A live trace that
 * has had no watermark yet has nothing to decode.
 */
int stored_trace_decode(struct stored_trace *, struct table_writer *, struct error *);

/*
 * After that: the events that decoding had no need of, because they precede the checkpoint that it
 * started from. It is {STREAM: {"from", "to"}}, and the caller owns it.
 */
json_t *stored_trace_spent(const struct stored_trace *);
