/*
 * The catalog: traces, where their frames are, and which table files hold their events.
 *
 * Every call happens between catalog_begin() and catalog_end(), which reports any failure. After
 * one, reads find nothing and writes do nothing. JSON arguments are borrowed.
 */
#pragma once

#include "store/database/database.h"
#include "store/frame_index.h"

struct catalog;

struct catalog *catalog_open(const char *directory, bool writable, struct error *);
struct catalog *catalog_connect(const char *url, bool may_create, struct error *);
bool catalog_is_in(const char *directory);
void catalog_close(struct catalog *);
void catalog_begin(struct catalog *, enum transaction);
int catalog_end(struct catalog *, struct error *);
void catalog_abandon(struct catalog *);

/* Within a transaction of each: fills a cluster's new catalog from a single server's. */
void catalog_copy_rows(struct catalog *from, struct catalog *to);

/* These are for a single server, outside a transaction. */
bool catalog_is_new(const struct catalog *);
int catalog_check(struct catalog *, struct error *);
int catalog_copy(struct catalog *, const char *directory, struct error *);
/* Takes what has been deleted off the disk. Returns false if it has to be tried again. */
bool catalog_purge(struct catalog *);

/* ---- Projects and tokens ---- */

#define DEFAULT_PROJECT "default"

struct project {
    char name[64];
};

/*
 * From now on traces, symbols, tables, tokens and audit entries of other projects do not exist.
 * NULL shows all again. The name must last until then.
 */
void catalog_confine(struct catalog *, const char *project);

/* Who holds a token, and what it allows. */
struct grant {
    uint64_t token; /* its id, which is no secret */
    struct project project;
    unsigned scopes;
    char name[64];
    char host[256];                             /* the only one that it may speak for, or "" */
    int64_t created_ns, expires_ns, revoked_ns; /* the last two are 0 for never */
};

struct grants {
    struct grant *items;
    size_t count, capacity;
};

/* The catalog has only the hash of a token's secret. The list has the oldest first. */
void catalog_add_grant(struct catalog *, const struct grant *, struct span hash);
bool catalog_find_grant(struct catalog *, struct span hash, struct grant *);
void catalog_list_grants(struct catalog *, bool only_revoked, struct grants *);
bool catalog_revoke_grant(struct catalog *, uint64_t token, int64_t now_ns);

void catalog_add_audit_entry(struct catalog *, const char *project, json_t *entry);
/* The newest entries below a sequence number, each with its "sequence". The caller owns them. */
json_t *catalog_list_audit_entries(struct catalog *, int64_t before, int64_t limit);

/* ---- Traces ---- */

enum trace_state {
    TRACE_LIVE,
    TRACE_INTERRUPTED,
    TRACE_INDEXING,
    TRACE_READY,
    TRACE_FAILED,
    TRACE_UNLISTED, /* an HTTP upload whose body is still arriving, or a repeat */
    TRACE_DELETED,
};

struct trace {
    uint64_t id;
    int64_t sequence; /* of creation */
    enum trace_state state;
    bool is_closed, is_pinned;
    bool has_expired; /* its events before kept_from_ts have */
    int64_t kept_from_ts;
    int64_t generation;  /* changes when its tables are discarded */
    json_t *description; /* as the sender gave it, with "created_ns", "project" and "owner" */
    json_t *summary;     /* as the decoder left it, without the checkpoint; NULL before that */
    json_t *error;       /* in TRACE_FAILED */
    int64_t holder;      /* the server that takes its frames */
};

struct traces {
    struct trace *items;
    size_t count, capacity;
};

void trace_clear(struct trace *);
void traces_clear(struct traces *);
const char *trace_state_name(enum trace_state);

static inline bool trace_is_streamed(const struct trace *trace)
{
    return json_is_true(json_object_get(trace->description, "live"));
}

static inline bool trace_is_owned_by(const struct trace *trace, const char *owner)
{
    return strcmp(json_string_at(trace->description, "owner") ?: "", owner) == 0;
}

/* A walk over the traces, newest first. Each call goes on from where the last one stopped. */
struct trace_search {
    int64_t before_sequence, most_rows;
    const char *word; /* traces that lack this string may be passed over; or NULL */
    bool has_ended;
};

/* These find neither deleted nor unlisted traces. */
bool catalog_get_trace(struct catalog *, uint64_t id, struct trace *);
void catalog_list_traces(struct catalog *, struct trace_search *, struct traces *);
uint64_t catalog_find_key(struct catalog *, const char *owner, const char *key);

/* Its name is "" if there is no such trace. */
struct project catalog_project_of_trace(struct catalog *, uint64_t id);

/* Ids of all traces and sets of symbols, oldest first. The caller owns them. */
json_t *catalog_list_ids(struct catalog *);

/* Ids of the traces that may have events to index, oldest first. The caller owns them. */
json_t *catalog_list_unindexed(struct catalog *, bool only_dropped);

/* Does nothing if the id has been used, so that replaying the journal is harmless. */
void catalog_add_trace(struct catalog *, uint64_t id, json_t *description);

/*
 * Takes the payload of CLOSE. If that shows that the owner has sent the same before, it hides the
 * trace in favour of that twin, and returns true. Once such repeats have all their extents, they
 * can go.
 */
bool catalog_close_trace(struct catalog *, uint64_t id, const json_t *closing);
void catalog_delete_repeats(struct catalog *);
/* The trace that stands for a repeat, or 0. */
uint64_t catalog_find_twin(struct catalog *, uint64_t id);

void catalog_set_connected(struct catalog *, uint64_t id, bool);
void catalog_edit_trace(struct catalog *, const struct trace *);
void catalog_fail_trace(struct catalog *, uint64_t id, const struct error *);
void catalog_delete_trace(struct catalog *, uint64_t id);

/* Nobody is connected to a server that has ended, and its HTTP uploads will not complete. */
void catalog_drop_connections(struct catalog *, int64_t server);

/*
 * Sets of symbols are stored as traces that are never listed. The caller owns the ids of a key's.
 */
json_t *catalog_find_symbols(struct catalog *, const char *key);

/* ---- The journal ---- */

/* The open segment, and how much of it is durable. All before it have their extents recorded. */
void catalog_get_journal_end(struct catalog *, uint64_t *segment, uint64_t *offset);
void catalog_set_journal_end(struct catalog *, uint64_t segment, uint64_t offset);

void catalog_add_extents(struct catalog *, const struct segment_index *);

/* The trace's frames in sealed segments and in `open`. The caller clears the result. */
struct trace_index catalog_index_trace(struct catalog *, uint64_t id,
                                       const struct segment_index *open);

/*
 * The same, but only from the extents of some turns, given as rising ranges: [[FIRST, LAST]]. A
 * trace's extents get a higher turn each time that one is added, or moved to another segment.
 */
struct trace_index catalog_index_turns(struct catalog *, uint64_t id, const json_t *turns,
                                       const struct segment_index *open);

/* What either would give as event_bytes. */
uint64_t catalog_event_bytes(struct catalog *, uint64_t id, const struct segment_index *open);

/* Finds a sealed segment with frames that were deleted or have expired, or 0. */
uint64_t catalog_find_segment_to_scrub(struct catalog *);
void catalog_list_kept_frames(struct catalog *, uint64_t segment, struct stream_index *kept);
void catalog_note_scrubbed(struct catalog *, uint64_t segment);

/* ---- Tables ---- */

struct stored_file {
    int64_t id;
    uint64_t schema;
    char *name;
    uint64_t footer_offset, size, footer_checksum;
    bool is_stale; /* it has rows that have expired, or belong to no part */
};

/* The events that one file has of one trace. */
struct stored_part {
    struct stored_file file;
    uint64_t trace, rows;
    int64_t first_ts, last_ts;
    bool is_side_band;
};

struct stored_parts {
    struct stored_part *items;
    size_t count, capacity;
};

void stored_parts_clear(struct stored_parts *);

/* Those with events from a time on. */
void catalog_parts_of_trace(struct catalog *, uint64_t trace, int64_t from_ts,
                            struct stored_parts *);
/* The same but quicker: it tells neither which are side-band nor more of a file than its id. */
void catalog_bare_parts_of_trace(struct catalog *, uint64_t trace, int64_t from_ts,
                                 struct stored_parts *);
void catalog_parts_of_file(struct catalog *, int64_t file, struct stored_parts *);

/* The caller owns these. A checkpoint is NULL where there is none. */
json_t *catalog_get_schema(struct catalog *, uint64_t id);
json_t *catalog_get_checkpoint(struct catalog *, uint64_t trace);
bool catalog_has_file(struct catalog *, const char *name);

/*
 * Ids of files of one project and schema that should be rewritten as one, or NULL. The caller owns
 * them.
 */
json_t *catalog_choose_merge(struct catalog *, struct project *);

/* Records the outcome of indexing or merging, as index/outcome.h describes it. */
void catalog_publish(struct catalog *, json_t *outcome);

/*
 * The version of tables, summaries and checkpoints. Raise it when a build cannot use the old ones,
 * or decodes better: all traces are then indexed afresh at the next start.
 */
enum { TABLES_VERSION = 2 };

void catalog_update_tables(struct catalog *);

/* Has a trace indexed afresh, even if it has failed; or all, if `id` is 0. Returns how many. */
size_t catalog_discard_tables(struct catalog *, uint64_t id);

/* Has every trace with events in a damaged file indexed afresh. */
void catalog_discard_file(struct catalog *, int64_t file);

/* Forgets the files that hold nothing any more, and returns their names. The caller owns them. */
json_t *catalog_take_unused_files(struct catalog *);

/* ---- Retention ---- */

/* What a project has in sealed segments and in tables. */
struct usage {
    struct project project;
    int64_t journal_bytes, table_bytes;
};

struct usages {
    struct usage *items;
    size_t count, capacity;
};

/* The project's entry, which is added if it is new. */
struct usage *usages_find(struct usages *, const char *project);

void catalog_measure(struct catalog *, struct usages *);

/* [{"project", "state", "count"}]. The caller owns it. */
json_t *catalog_count_traces(struct catalog *);

/* A trace or a set of symbols that nobody is sending, has pinned, or needs. */
struct expendable {
    uint64_t id;
    struct project project;
    int64_t active_ns; /* when a sender last came or went */
    int64_t size_bytes;
};

struct expendables {
    struct expendable *items;
    size_t count, capacity;
};

/* Those that have been idle longest come first. */
void catalog_list_expendable(struct catalog *, int64_t limit, struct expendables *);

/*
 * Time is cut into epochs. A recording's first indexing in each leaves a mark: a checkpoint from
 * which it can be decoded with no need of what came before the epoch.
 */
int64_t catalog_get_epoch(struct catalog *);
void catalog_set_epoch(struct catalog *, int64_t start_ns);

/* The first epoch with a mark in a trace that is not pinned, or INT64_MAX. */
int64_t catalog_oldest_mark(struct catalog *);

/* Drops what precedes that epoch's marks. Returns how many traces it shortened. */
size_t catalog_expire_before(struct catalog *, int64_t epoch_ns);
