#include "store/segment.h"

#include <inttypes.h>
#include <stdio.h>

/* A scan's window grows while frames are small. Large ones it steps over. */
enum { SCAN_LEAST_BYTES = 4 << 10, SCAN_MOST_BYTES = 128 << 10 };

struct segment_name segment_name(uint64_t segment)
{
    struct segment_name name;

    snprintf(name.text, sizeof name.text, JOURNAL_FOLDER "/%010" PRIu64 ".log", segment);
    return name;
}

static void raise_to_number(void *highest, const char *name)
{
    uint64_t number = strtoull(basename(name), nullptr, 10);

    if (strcmp(segment_name(number).text, name) == 0)
        *(uint64_t *)highest = MAX(*(uint64_t *)highest, number);
}

int segment_find_last(const struct storage *storage, uint64_t *last, struct error *err)
{
    *last = 0;
    return storage_list(storage, JOURNAL_FOLDER, raise_to_number, last, err);
}

int segment_scan(const struct storage *storage, uint64_t segment, uint64_t from, uint64_t to,
                 segment_visit_fn *visit, void *context, struct error *err)
{
    struct segment_name name = segment_name(segment);
    struct storage_reader reader = {};
    struct buffer window = {};
    uint64_t window_start = from;
    int status = 0;

    for (uint64_t offset = from; offset < to && !status;) {
        struct frame frame;
        struct error damage;

        if (MIN(offset + FRAME_MAX_HEADER_SIZE, to) > window_start + window.size) {
            bool is_far = offset > window_start + window.size + SCAN_LEAST_BYTES;
            size_t size = is_far ? SCAN_LEAST_BYTES
                                 : MIN(2 * window.size + SCAN_LEAST_BYTES, SCAN_MOST_BYTES);

            window_start = offset;
            window.size = 0;
            status = storage_read(storage, &reader, name.text, offset, MIN(size, to - offset),
                                  &window, err);
            continue;
        }
        size_t at = offset - window_start;
        struct span rest = span_of(window.bytes + at, window.size - at);

        if (frame_decode_header(rest, &frame, &damage) > 0 && frame_size(&frame) <= to - offset) {
            status = visit(context, &frame, offset, err);
            offset += frame_size(&frame);
        } else {
            const uint8_t *candidate = memchr(rest.bytes + 1, FRAME_MAGIC[0], rest.size - 1);

            offset += candidate ? (size_t)(candidate - rest.bytes) : rest.size;
        }
    }
    buffer_free(&window);
    storage_reader_clear(&reader);
    return status;
}

struct end_search {
    const struct storage *storage;
    uint64_t segment;
    struct buffer bytes;
    uint64_t end; /* of what is known to be whole or synced */
};

static int extend_end(void *context, const struct frame *frame, uint64_t offset, struct error *err)
{
    struct end_search *search = context;
    struct error damage;

    search->bytes.size = 0;
    if (storage_get(search->storage, segment_name(search->segment).text, offset, frame_size(frame),
                    &search->bytes, err))
        return -1;
    if ((frame->kind == FRAME_SYNCED && frame->position == offset) ||
        (offset == search->end && !frame_verify(frame, buffer_span(&search->bytes), &damage)))
        search->end = offset + frame_size(frame);
    return 0;
}

int segment_find_end(const struct storage *storage, uint64_t segment, uint64_t size, uint64_t *end,
                     struct error *err)
{
    struct end_search search = {.storage = storage, .segment = segment};
    int status = segment_scan(storage, segment, 0, size, extend_end, &search, err);

    buffer_free(&search.bytes);
    *end = search.end;
    return status;
}

static int load_copy(struct frame_loader *loader, const struct frame_place *place,
                     struct buffer *out, struct error *err)
{
    const char *name = loader->name.text;
    struct frame frame;

    if (!*name || loader->segment != place->segment)
        loader->name = segment_name(loader->segment = place->segment);
    loader->stored.size = 0;
    if (storage_read(loader->storage, &loader->segments, name, place->offset, place->size,
                     &loader->stored, err))
        return -1;
    if (!loader->decompressor)
        loader->decompressor = allocated(ZSTD_createDCtx());
    struct span stored = buffer_span(&loader->stored);

    int found = frame_decode_header(stored, &frame, err);

    if (!found ||
        (found > 0 && (frame_size(&frame) != place->size || frame.position != place->position ||
                       frame.plain_size != place->plain_size)))
        error_set(err, E_DAMAGED, "it is not the frame that the catalog expects");
    else if (found > 0 && frame_unpack(&frame, stored, loader->decompressor, out, err) == 0)
        return 0;
    err->code = E_DAMAGED;
    return fail_within(err, "%s, offset %u", name, place->offset);
}

int frame_load(struct frame_loader *loader, const struct frame_place *place, struct buffer *out,
               struct error *err)
{
    struct frame_place spare = *place;

    if (load_copy(loader, place, out, err) == 0)
        return 0;
    spare.offset += spare.size;
    return place->has_spare && err->code == E_DAMAGED ? load_copy(loader, &spare, out, err) : -1;
}

void frame_loader_clear(struct frame_loader *loader)
{
    ZSTD_freeDCtx(loader->decompressor);
    storage_reader_clear(&loader->segments);
    buffer_free(&loader->stored);
}
