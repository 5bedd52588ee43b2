#include "formats/perf/record.h"

#include <inttypes.h>

enum { UNPACKED_MAX_BYTES = 256 << 20 };

void record_reader_clear(struct record_reader *reader)
{
    buffer_free(&reader->window.loaded);
    buffer_free(&reader->joined);
    buffer_free(&reader->unpacked);
    ZSTD_freeDCtx(reader->decompressor);
}

/* Returns the record's size, 0 if the bytes do not hold all of it, or -1. */
static inline int parse(const struct record_reader *reader, struct span bytes,
                        struct perf_record *record, struct error *err)
{
    struct reader r = reader_over(bytes, reader->order);

    record->type = read_u32(&r);
    record->misc = read_u16(&r);
    int size = read_u16(&r);

    if (!r.overrun && size < RECORD_HEADER_SIZE)
        return fail(err, E_BAD_CAPTURE, "the record at %" PRIu64 " says that it has %d bytes",
                    reader->position, size);
    record->body = read_span(&r, size - RECORD_HEADER_SIZE);
    record->payload_size = 0;
    return r.overrun ? 0 : size;
}

/* All compressed records continue one zstd stream, and a record may span two of them. */
static int unpack(struct record_reader *reader, const struct perf_record *record, struct error *err)
{
    struct reader r = reader_over(record->body, reader->order);
    struct span packed =
        read_span(&r, record->type == RECORD_COMPRESSED2 ? read_u64(&r) : record->body.size);
    struct buffer *plain = &reader->unpacked;
    ZSTD_inBuffer in = {packed.bytes, packed.size};
    ZSTD_outBuffer out = {};

    reader->has_compressed = true;
    if (!reader->decompressor)
        reader->decompressor = allocated(ZSTD_createDCtx());
    if (reader->unpacked_used)
        memmove(plain->bytes, plain->bytes + reader->unpacked_used,
                plain->size -= reader->unpacked_used);
    reader->unpacked_used = 0;
    while (in.pos < in.size || out.pos == out.size) {
        out = (ZSTD_outBuffer){buffer_reserve(plain, 256 * KIB), 256 * KIB};
        if (ZSTD_isError(ZSTD_decompressStream(reader->decompressor, &out, &in)) ||
            plain->size > UNPACKED_MAX_BYTES)
            return fail(err, E_BAD_CAPTURE, "the compressed record before %" PRIu64 " is damaged",
                        reader->position);
        plain->size += out.pos;
    }
    return 0;
}

/* Only a record that lies across pieces of the stream is copied, and not the pieces. */
static int parse_across(struct record_reader *reader, uint64_t left, struct perf_record *record,
                        struct error *err)
{
    const struct window *window = &reader->window;
    struct buffer *joined = &reader->joined;
    int size = 0;

    for (joined->size = 0; !size && joined->size < left;
         size = parse(reader, buffer_span(joined), record, err)) {
        uint64_t position = reader->position + joined->size;
        struct span first;

        if (window_read(&reader->window, position, 1, &first, err))
            return -1;
        uint64_t loaded = window->start + window->loaded.size - position;

        put_bytes(joined, first.bytes, MIN(MIN(loaded, left - joined->size), KIB));
    }
    return size;
}

static int next_stored(struct record_reader *reader, struct perf_record *record, struct error *err)
{
    const struct window *window = &reader->window;
    uint64_t end = MIN(reader->end, window->stream->size), left = end - MIN(reader->position, end);
    uint64_t within = reader->position - window->start;
    struct span bytes =
        within < window->loaded.size
            ? span_of(window->loaded.bytes + within, MIN(window->loaded.size - within, left))
            : span_of("", 0);
    int size = parse(reader, bytes, record, err);

    if (size == 0) {
        size = parse_across(reader, left, record, err);
    }
    if (size <= 0)
        return size;
    if (record->type == RECORD_TRACING_DATA || record->type == RECORD_AUXTRACE) {
        struct reader r = reader_over(record->body, reader->order);

        record->payload_size = read_uint(&r, record->type == RECORD_AUXTRACE ? 8 : 4);
        record->payload_position = reader->position + size;
        if (record->payload_size > left - size)
            return 0;
    }
    reader->position += size + record->payload_size;
    __builtin_prefetch(
        (const void *)((uintptr_t)bytes.bytes + KIB)); /* another core has just decompressed them */
    return 1;
}

int record_next(struct record_reader *reader, struct perf_record *record, struct error *err)
{
    for (;;) {
        const struct buffer *plain = &reader->unpacked;
        int found = plain->size ? parse(reader,
                                        span_of(plain->bytes + reader->unpacked_used,
                                                plain->size - reader->unpacked_used),
                                        record, err)
                                : 0;

        if (found) {
            reader->unpacked_used += MAX(found, 0);
            return MIN(found, 1);
        }
        found = next_stored(reader, record, err);
        if (found <= 0 || (record->type != RECORD_COMPRESSED && record->type != RECORD_COMPRESSED2))
            return found;
        if (unpack(reader, record, err))
            return -1;
    }
}

bool record_reader_is_cut(const struct record_reader *reader)
{
    uint64_t end = reader->end == UINT64_MAX ? reader->window.stream->size : reader->end;

    return reader->position < end || reader->unpacked_used < reader->unpacked.size;
}
