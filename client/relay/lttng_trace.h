/* Some of an LTTng session's streams as a live CTF trace. */
#pragma once

#include "client/relay/forwarder.h"

/* What a consumer daemon says of a stream. The packets travel apart, and may not have come yet. */
struct stream_news {
    uint64_t packets; /* how many it has sent */
    uint64_t cycles;  /* they hold every event before this; or 0 */
    bool is_last;
};

struct lttng_stream {
    uint64_t handle;
    struct outlet outlet;
    bool is_metadata, is_closed;

    uint64_t received, announced;    /* packets */
    ARRAY(struct stream_news) ahead; /* of the packets that have come */
    uint64_t cycles;                 /* every event before this has been forwarded */

    struct buffer text; /* all of the metadata */
    size_t confirmed;   /* how much of that has come since it last started over */
    unsigned version;
};

/* Start with {forwarder}. A stream's address holds until the next change. */
struct lttng_trace {
    struct forwarder *forwarder;
    ARRAY(struct lttng_stream) streams; /* those that have not ended */
    json_t *paths;                      /* of all that it has had */
    uint64_t cycles;                    /* its watermark */
};

/* As forwarder_finish(). It is whole if all its streams have ended. */
int lttng_trace_finish(struct lttng_trace *, struct error *);

/* A file's path as a stream's name. */
struct stream_label lttng_label(struct span directory, struct span name);

/* A directory's files stay together. A trace takes a new directory only while it has room. */
bool lttng_trace_takes(const struct lttng_trace *, const struct stream_label *);

void lttng_trace_add(struct lttng_trace *, uint64_t handle, struct stream_label);

/* Takes the bytes. A stream's packets are numbered on from one snapshot to the next. */
int lttng_trace_put_packet(struct lttng_trace *, struct lttng_stream *, uint64_t number,
                           struct buffer *, struct error *);
int lttng_trace_put_metadata(struct lttng_trace *, struct lttng_stream *, struct span packets,
                             struct error *);

void lttng_trace_announce(struct lttng_trace *, struct lttng_stream *, struct stream_news);
