/*
 * One trace as a sequence of Perfetto's packets, on a machine of its own. Names and tracks are
 * written when they are first asked for, so ask before beginning the packet that uses them.
 */
#pragma once

#include "export/export.h"
#include "export/perfetto/fields.h"
#include "export/protobuf.h"
#include "reports/kernel_events.h"

/* Start with the first members. */
struct sequence {
    struct scan *scan;
    const struct trace_view *view;
    struct output *output;
    uint32_t number;   /* among the traces of the export */
    int64_t offset_ns; /* from a ts to the export's time */

    struct text_pool texts;
    struct map written; /* by a text's number and what it is the name of */
    struct map threads;
};

void sequence_clear(struct sequence *);

/* `ts` may be TIME_UNKNOWN. Returns what protobuf_end() needs. */
size_t packet_begin(struct sequence *, int64_t ts, unsigned flags);

/* Perfetto has no time before zero. */
uint64_t sequence_time(const struct sequence *, int64_t ts);

/* Begins a packet that defines an interned thing, whose fields the caller adds. */
struct definition {
    size_t packet, data, entry;
};

struct definition definition_begin(struct sequence *, enum interned, uint64_t iid);
void definition_end(struct sequence *, struct definition);

/* The iid of a string. */
uint64_t sequence_string(struct sequence *, enum interned, struct span);

/* The uuid of a track. A thread whose process is NOT_RECORDED is taken for one. */
PRINTF_LIKE(2) uint64_t sequence_named_track(struct sequence *, const char *format, ...);
uint64_t sequence_thread_track(struct sequence *, int32_t pid, struct task);

/* Begins a packet with a track event, whose other fields the caller may add. */
struct track_event {
    size_t packet, event;
};

struct track_event track_event_begin(struct sequence *, int64_t ts, enum event_type, uint64_t track,
                                     uint64_t name);
void track_event_end(struct sequence *, struct track_event);

/* Adds a value that is not null to a track event. */
void put_annotation(struct sequence *, uint64_t name, struct value);

/* The parts of a sequence. */
int sequence_put_events(struct sequence *, struct error *);
int sequence_put_scheduler(struct sequence *, struct error *);
int sequence_put_slices(struct sequence *, struct error *);

/* The type whose events are the trace's samples, or NULL. */
const char *sampled_type(const struct trace_view *, const char *pattern);
