/* Where in the journal the frames of each stream are. */
#pragma once

#include "base/map.h"
#include "proto/frame.h"

struct frame_place {
    uint64_t position; /* in the stream */
    uint64_t segment;
    uint32_t plain_size;
    uint32_t offset, size; /* in the segment */
    bool has_spare;        /* a second copy follows it */
    uint32_t turn;         /* of its extent, or 0 in the open segment */
};

static inline uint32_t frame_place_room(const struct frame_place *place)
{
    return place->size << place->has_spare;
}

/* OPEN and CLOSE frames belong to a stream with no name and CONTENT_NONE. */
struct stream_index {
    struct stream_label label;
    ARRAY(struct frame_place) frames; /* by rising position */
};

struct trace_index {
    ARRAY(struct stream_index) streams;
    int64_t watermark;     /* INT64_MIN before the first */
    uint64_t stored_bytes; /* only in a segment_index */
    uint64_t event_bytes;  /* the plain size of all frames, listed or not, that hold live events */
};

static inline bool content_is_live_events(enum content content)
{
    return content == CONTENT_FTRACE_RING || content == CONTENT_PERF_PIPE ||
           content == CONTENT_CTF_FILE;
}

/* The trace's stream of that name, which is added if it is new. */
struct stream_index *trace_index_stream(struct trace_index *, const struct stream_label *);
void trace_index_clear(struct trace_index *);

/* Puts each stream's frames in order. */
void trace_index_sort(struct trace_index *);

uint64_t stream_index_size(const struct stream_index *);

/* The frame that holds a position, or NULL where damage has left a gap. */
const struct frame_place *stream_index_find(const struct stream_index *, uint64_t position);

/* The frames of one segment, up to an offset. All zeros is an empty index. */
struct segment_index {
    uint64_t segment;
    uint64_t end;
    struct map traces; /* of struct trace_index, by id */
};

void segment_index_add(struct segment_index *, const struct frame *, uint64_t offset);
/* Empties it, for another segment or to start over. */
void segment_index_reset(struct segment_index *, uint64_t segment);
