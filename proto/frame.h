/* Frames: the unit of the wire protocol and of the journal. docs/protocol.md has the layout. */
#pragma once

#include <zstd.h>

#include "base/buffer.h"

#define FRAME_MAGIC "TWFR"
#define FRAME_UPGRADE "tracewell/1" /* the protocol's name in HTTP's Upgrade header */

enum {
    FRAME_VERSION = 1,
    FRAME_FIXED_HEADER_SIZE = 60,
    FRAME_MAX_HEADER_SIZE = 1024,
    FRAME_MAX_NAME_SIZE = 255,
    FRAME_MAX_PLAIN_SIZE = 4 << 20,
    FRAME_USUAL_PLAIN_SIZE = 256 << 10,
    MAX_TRACES_OF_CONNECTION = 1024,
};

enum frame_kind {
    /* From a sender. */
    FRAME_OPEN = 1,
    FRAME_DATA,
    FRAME_WATERMARK,
    FRAME_CLOSE,
    /* From the server. */
    FRAME_OPENED,
    FRAME_ACK,
    FRAME_ERROR,
    /* In the journal and in spools only: all that precedes it is whole. */
    FRAME_SYNCED,
};

/* What a stream's bytes are. */
enum content {
    CONTENT_NONE,
    CONTENT_FILE,
    CONTENT_FTRACE_HEADER,
    CONTENT_FTRACE_RING,
    CONTENT_TASK_NAMES,
    CONTENT_PERF_PIPE,
    CONTENT_SYMBOL_LINKS,
    CONTENT_CTF_FILE,
    CONTENT_NOTES,
    CONTENT_TASK_CGROUPS,
    CONTENT_KALLSYMS,
    CONTENT_COUNT
};

enum codec { CODEC_NONE, CODEC_ZSTD };

/* What every frame of a stream repeats about it. */
struct stream_label {
    char name[FRAME_MAX_NAME_SIZE + 1];
    enum content content;
    enum byte_order byte_order;
    unsigned word_size;
};

struct frame {
    enum frame_kind kind;
    uint64_t trace;
    uint64_t position;
    int64_t time;
    struct stream_label stream;

    /* Set by frame_encode() and frame_decode_header(). */
    enum codec codec;
    uint32_t header_size, stored_size, plain_size;
    uint64_t checksum;
};

static inline size_t frame_size(const struct frame *frame)
{
    return (size_t)frame->header_size + frame->stored_size;
}

/* Appends the frame. The payload is compressed if there is a `compressor` and that gains. */
void frame_encode(struct frame *, struct span payload, ZSTD_CCtx *compressor, struct buffer *out);

/* Gives an encoded frame, whose header has been decoded, to another trace. */
void frame_readdress(const struct frame *, uint8_t *bytes, uint64_t trace);

/* Returns 1, or 0 if `bytes` holds less than the header, or -1. It needs none of the payload. */
int frame_decode_header(struct span bytes, struct frame *, struct error *);

/* `bytes` is the whole frame, whose header has been decoded. */
int frame_verify(const struct frame *, struct span bytes, struct error *);

/* The payload, as stored, within the whole frame. */
struct span frame_payload(const struct frame *, struct span bytes);

/* Verifies the whole frame and appends its plain payload. */
int frame_unpack(const struct frame *, struct span bytes, ZSTD_DCtx *, struct buffer *out,
                 struct error *);
