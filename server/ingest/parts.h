/* What commits and senders share. */
#pragma once

#include "server/ingest/ingest.h"
#include "server/ingest/open_trace.h"

/* Past the first of these, a commit takes frames only from senders that have none in it yet. */
enum { PENDING_FAIR_BYTES = 8 << 20, PENDING_MAX_BYTES = 64 << 20 };

enum { NUDGE_MS = 50 };

struct sender {
    struct ingest *ingest;
    const struct sender_handler *handler;
    void *context;
    struct grant caller;
    struct account *account;
    ARRAY(struct open_trace *) traces;
    uint64_t count, committing_count, told_count;
    int64_t told_ms;
    uint64_t untold_bytes;
    bool is_waiting; /* for an answer, or for room */
    LIST_ENTRY(sender) link;
};

struct ingest {
    struct server *server;
    LIST_HEAD(, open_trace) traces;
    LIST_HEAD(, sender) senders;
    int64_t sender_count;
    uint64_t next_commit;
    bool wants_commit;
    bool was_busy;   /* the last commit was */
    bool is_awaited; /* the next one is, by a sender that opens or closes a trace */
    int64_t commit_started_ms;
    struct event *start, *finish;
    struct event *nudge; /* for a commit that may be empty, but retries a seal and wakes senders */
};

extern const struct error trace_has_moved;

/* The next commit has news of the trace, and is wanted. */
void ingest_touch(struct ingest *, struct open_trace *);
void ingest_fail_senders_of(struct ingest *, uint64_t id, const struct error *);

/* It has no trace open any more. */
void sender_detach(struct sender *);
/* One that it has open, or NULL. */
struct open_trace *sender_find_trace(const struct sender *, uint64_t id);
