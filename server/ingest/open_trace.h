/* A trace as it will be once all that was appended is durable, and the rules for adding to it. */
#pragma once

#include <sys/queue.h>

#include "store/store.h"

struct open_stream {
    struct stream_label label;
    uint64_t size;
    bool has_grown; /* since the trace was opened */
};

struct open_trace {
    uint64_t id;
    json_t *description;
    bool is_streamed, is_symbols, is_closed, is_deleted, is_resumed;
    bool has_twin;  /* its sender has yet to learn that all is done */
    bool has_moved; /* to another server, so all this is out of date */
    ARRAY(struct open_stream) streams;
    uint64_t new_bytes;

    /* For ingest. */
    size_t sender_count;
    bool shows_connected;       /* in the catalog */
    uint64_t changed_in_commit; /* the last commit that has news of it */
    bool has_news;              /* in the commit that is in progress */
    bool will_be_closed;        /* by that commit */
    LIST_ENTRY(open_trace) link;
};

struct open_trace *open_trace_new(uint64_t id, json_t *description);
void open_trace_free(struct open_trace *);

/*
 * A sender wants the trace with an id or, if that is 0, with its description's key; and it gets
 * none of another "project" or "owner". Loading leaves *trace NULL if the catalog has no such
 * trace. In a cluster, it takes the trace over.
 */
bool open_trace_matches(const struct open_trace *, uint64_t id, const json_t *wanted);
int open_trace_load(struct store *, uint64_t id, const json_t *wanted, struct open_trace **trace,
                    struct error *);

/* Sets has_moved if the catalog says so. */
int open_trace_check_hold(struct store *, struct open_trace *, struct error *);

/* Takes a DATA frame. Returns 1 if it is new, 0 if it repeats what is there, or -1. */
int open_trace_extend(struct open_trace *, const struct frame *, struct error *);
