/* Frames, as they come from a socket and as they lie in the journal. */
#include <xxhash.h>

#include "proto/description.h"
#include "proto/frame_stream.h"
#include "proto/order.h"
#include "tests/fuzz/fuzz.h"

enum { HEADER_SIZE_AT = 6, STORED_SIZE_AT = 12, CHECKSUM_AT = 16, TRACE_AT = 24 };

/* A fuzzer cannot guess checksums, so this puts them right, but in the frames of trace 255. */
static void put_mended(struct buffer *out, struct span part)
{
    put_span(out, part);
    if (part.size < FRAME_FIXED_HEADER_SIZE)
        return;
    uint8_t *bytes = out->bytes + out->size - part.size;
    struct frame frame = {.header_size = load_uint(bytes + HEADER_SIZE_AT, 2, ORDER_LITTLE),
                          .trace = load_uint(bytes + TRACE_AT, 8, ORDER_LITTLE)};

    if (frame.trace == 255 || frame.header_size < FRAME_FIXED_HEADER_SIZE ||
        frame.header_size > part.size)
        return;
    size_t stored = part.size - frame.header_size;

    store_uint(bytes + STORED_SIZE_AT, stored, 4, ORDER_LITTLE);
    store_uint(bytes + CHECKSUM_AT, XXH3_64bits(bytes + frame.header_size, stored), 8,
               ORDER_LITTLE);
    frame_readdress(&frame, bytes, frame.trace);
}

static void assert_round_trip(struct frame frame, struct span payload)
{
    struct buffer encoded = {};
    struct frame again;
    struct error err;

    frame_encode(&frame, payload, nullptr, &encoded);
    int found = frame_decode_header(buffer_span(&encoded), &again, &err);

    assert(found == 1 && again.kind == frame.kind && again.trace == frame.trace &&
           again.position == frame.position && again.time == frame.time);
    assert(strcmp(again.stream.name, frame.stream.name) == 0);
    assert(span_equal(frame_payload(&again, buffer_span(&encoded)), payload));
    buffer_free(&encoded);
}

static void examine(const struct frame *frame, struct span bytes)
{
    static ZSTD_DCtx *decompressor;
    struct buffer plain = {};
    struct error err;
    json_t *document = frame_decode_json(frame, bytes, &err);

    decompressor = decompressor ?: ZSTD_createDCtx();
    if (frame_unpack(frame, bytes, decompressor, &plain, &err) == 0) {
        assert(plain.size == frame->plain_size);
        assert_round_trip(*frame, buffer_span(&plain));
    }
    if (document && description_check(document, &err))
        order_check(document, &err);
    json_decref(document);
    buffer_free(&plain);
}

static int count_frame(void *count, const struct frame *frame, uint64_t offset, struct error *err)
{
    ++*(size_t *)count;
    return 0;
}

/* A scan steps over damage, so it finds at least the frames that a connection would take. */
static void scan_as_segment(struct span bytes, size_t received)
{
    const struct storage storage = {"."};
    struct error err;
    size_t found = 0;
    uint64_t end;
    bool failed = storage_put(&storage, segment_name(1).text, bytes, &err) ||
                  segment_scan(&storage, 1, 0, bytes.size, count_frame, &found, &err) ||
                  segment_find_end(&storage, 1, bytes.size, &end, &err) ||
                  storage_remove(&storage, segment_name(1).text, &err);

    assert(!failed && found >= received && end <= bytes.size);
}

/* Each part is a frame. */
void fuzz_frames(struct span input)
{
    struct evbuffer *socket = allocated(evbuffer_new());
    struct buffer all = {};
    struct frame frame;
    struct span bytes;
    struct error err;
    size_t received = 0;

    for (struct reader r = reader_over(input, ORDER_UNKNOWN); r.left;)
        put_mended(&all, read_part(&r));
    evbuffer_add(socket, buffer_string(&all), all.size);
    for (; frame_peek(socket, &frame, &bytes, &err) > 0; received++) {
        examine(&frame, bytes);
        evbuffer_drain(socket, bytes.size);
    }
    scan_as_segment(buffer_span(&all), received);
    evbuffer_free(socket);
    buffer_free(&all);
}
