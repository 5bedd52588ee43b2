#include "proto/frame.h"

#include <assert.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { COMPRESSION_LEVEL = -2 }; /* up to a quarter faster than level 1, for 10 to 20% more bytes */
enum { HEADER_CHECKSUM_AT = 8, HEADER_CHECKED_FROM = 12, TRACE_AT = 24 };

/* Covers the magic, version, kind and length too: they are the seed. */
static uint32_t header_checksum(const uint8_t *header, size_t size)
{
    return XXH3_64bits_withSeed(header + HEADER_CHECKED_FROM, size - HEADER_CHECKED_FROM,
                                load_uint(header, 8, ORDER_LITTLE));
}

static void store_payload(struct frame *frame, struct span payload, ZSTD_CCtx *compressor,
                          uint8_t *room)
{
    size_t size = compressor ? ZSTD_compressCCtx(compressor, room, payload.size, payload.bytes,
                                                 payload.size, COMPRESSION_LEVEL)
                             : 0;

    frame->codec = compressor && !ZSTD_isError(size) ? CODEC_ZSTD : CODEC_NONE;
    if (frame->codec == CODEC_NONE && (size = payload.size))
        memcpy(room, payload.bytes, size);
    frame->plain_size = payload.size;
    frame->stored_size = size;
    frame->checksum = XXH3_64bits(room, size);
}

void frame_readdress(const struct frame *frame, uint8_t *bytes, uint64_t trace)
{
    store_uint(bytes + TRACE_AT, trace, 8, ORDER_LITTLE);
    store_uint(bytes + HEADER_CHECKSUM_AT, header_checksum(bytes, frame->header_size), 4,
               ORDER_LITTLE);
}

void frame_encode(struct frame *frame, struct span payload, ZSTD_CCtx *compressor,
                  struct buffer *out)
{
    size_t name_size = strlen(frame->stream.name);

    assert(payload.size <= FRAME_MAX_PLAIN_SIZE);
    frame->header_size = FRAME_FIXED_HEADER_SIZE + name_size;
    uint8_t *header = buffer_reserve(out, frame->header_size + payload.size);

    store_payload(frame, payload, compressor, header + frame->header_size);
    put_string(out, FRAME_MAGIC);
    put_byte(out, FRAME_VERSION);
    put_byte(out, frame->kind);
    put_uint(out, frame->header_size, 2, ORDER_LITTLE);
    put_uint(out, 0, 4, ORDER_LITTLE);
    put_uint(out, frame->stored_size, 4, ORDER_LITTLE);
    put_uint(out, frame->checksum, 8, ORDER_LITTLE);
    put_uint(out, 0, 8, ORDER_LITTLE);
    put_uint(out, frame->position, 8, ORDER_LITTLE);
    put_uint(out, frame->time, 8, ORDER_LITTLE);
    put_uint(out, frame->plain_size, 4, ORDER_LITTLE);
    put_byte(out, frame->codec);
    put_byte(out, frame->stream.content);
    put_byte(out, frame->stream.byte_order);
    put_byte(out, frame->stream.word_size);
    put_uint(out, name_size, 4, ORDER_LITTLE);
    put_string(out, frame->stream.name);
    frame_readdress(frame, header, frame->trace);
    out->size += frame->stored_size;
}

static int check_fields(const struct frame *frame, struct error *err)
{
    const struct stream_label *stream = &frame->stream;

    if (frame->kind < FRAME_OPEN || frame->kind > FRAME_SYNCED)
        return fail(err, E_INVALID, "unknown frame kind %u", frame->kind);
    if (frame->plain_size > FRAME_MAX_PLAIN_SIZE || frame->stored_size > FRAME_MAX_PLAIN_SIZE)
        return fail(err, E_TOO_LARGE, "a frame's payload is limited to %u bytes, not %u",
                    FRAME_MAX_PLAIN_SIZE, MAX(frame->plain_size, frame->stored_size));
    if (frame->codec > CODEC_ZSTD)
        return fail(err, E_INVALID, "unknown codec %u", frame->codec);
    if (frame->codec == CODEC_NONE && frame->plain_size != frame->stored_size)
        return fail(err, E_INVALID, "an uncompressed frame states two different sizes");
    if (stream->content >= CONTENT_COUNT)
        return fail(err, E_INVALID, "unknown stream content %u", stream->content);
    if (stream->byte_order > ORDER_BIG)
        return fail(err, E_INVALID, "unknown byte order %u", stream->byte_order);
    if (frame->position > INT64_MAX - FRAME_MAX_PLAIN_SIZE)
        return fail(err, E_INVALID, "the frame's position is out of range");
    return 0;
}

static int read_name(struct reader *r, struct stream_label *stream, struct error *err)
{
    struct span name = read_span(r, read_u32(r));

    if (r->overrun || name.size > FRAME_MAX_NAME_SIZE || span_to_nul(name).size != name.size)
        return fail(err, E_INVALID, "the stream's name is too long or holds a NUL");
    *(char *)mempcpy(stream->name, name.bytes, name.size) = 0;
    return 0;
}

int frame_decode_header(struct span bytes, struct frame *frame, struct error *err)
{
    struct reader r = reader_over(bytes, ORDER_LITTLE);
    struct span magic = read_span(&r, 4);
    unsigned version = read_u8(&r);

    frame->kind = read_u8(&r);
    frame->header_size = read_u16(&r);
    if (r.overrun)
        return 0;
    if (!span_equal(magic, span_of_string(FRAME_MAGIC)))
        return fail(err, E_INVALID, "not a frame: the magic is wrong");
    if (version != FRAME_VERSION)
        return fail(err, E_INVALID, "frame version %u is not supported", version);
    if (frame->header_size < FRAME_FIXED_HEADER_SIZE || frame->header_size > FRAME_MAX_HEADER_SIZE)
        return fail(err, E_INVALID, "a frame header cannot be %u bytes long", frame->header_size);
    if (bytes.size < frame->header_size)
        return 0;

    r.left = frame->header_size - HEADER_CHECKSUM_AT;
    if (read_u32(&r) != header_checksum(bytes.bytes, frame->header_size))
        return fail(err, E_INVALID, "the frame header's checksum is wrong");
    frame->stored_size = read_u32(&r);
    frame->checksum = read_u64(&r);
    frame->trace = read_u64(&r);
    frame->position = read_u64(&r);
    frame->time = (int64_t)read_u64(&r);
    frame->plain_size = read_u32(&r);
    frame->codec = read_u8(&r);
    frame->stream.content = read_u8(&r);
    frame->stream.byte_order = read_u8(&r);
    frame->stream.word_size = read_u8(&r);
    return read_name(&r, &frame->stream, err) || check_fields(frame, err) ? -1 : 1;
}

struct span frame_payload(const struct frame *frame, struct span bytes)
{
    assert(bytes.size >= frame_size(frame));
    return span_of(bytes.bytes + frame->header_size, frame->stored_size);
}

int frame_verify(const struct frame *frame, struct span bytes, struct error *err)
{
    struct span payload = frame_payload(frame, bytes);

    if (XXH3_64bits(payload.bytes, payload.size) != frame->checksum)
        return fail(err, E_INVALID, "the frame payload's checksum is wrong");
    return 0;
}

int frame_unpack(const struct frame *frame, struct span bytes, ZSTD_DCtx *decompressor,
                 struct buffer *out, struct error *err)
{
    struct span payload = frame_payload(frame, bytes);

    if (frame_verify(frame, bytes, err))
        return -1;
    if (frame->codec == CODEC_NONE) {
        put_span(out, payload);
        return 0;
    }
    size_t size = ZSTD_decompressDCtx(decompressor, buffer_reserve(out, frame->plain_size),
                                      frame->plain_size, payload.bytes, payload.size);

    if (size != frame->plain_size)
        return fail(err, E_INVALID, "the frame does not decompress to its stated size");
    out->size += size;
    return 0;
}
