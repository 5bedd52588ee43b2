/* trace.dat version 7: sections, perhaps compressed, found through a chain of option sections. */
#include "formats/ftrace/dat_parts.h"

#include <inttypes.h>

enum { SECTION_HEADER_SIZE = 16, SECTION_COMPRESSED = 1, MAX_OPTION_SECTIONS = 4096 };

struct section {
    enum dat_id id;
    enum dat_compression compression;
    uint64_t offset, size; /* of the content */
};

struct walk {
    struct dat *dat;
    ZSTD_DCtx *decompressor;
    uint64_t metadata_offsets[DAT_TASK_NAMES + 1];
    uint64_t next_options, end_of_options;
};

static int read_section_header(struct dat *dat, uint64_t offset, struct section *section,
                               struct error *err)
{
    struct span header;

    if (window_read(&dat->start, offset, SECTION_HEADER_SIZE, &header, err))
        return -1;
    struct reader r = reader_over(header, dat->layout.order);

    section->id = read_u16(&r);
    section->compression = read_u16(&r) & SECTION_COMPRESSED ? dat->compression : DAT_PLAIN;
    read_u32(&r); /* its description */
    section->size = read_u64(&r);
    section->offset = offset + SECTION_HEADER_SIZE;
    if (r.overrun)
        return fail(err, E_TRUNCATED, "the capture is truncated before its section at %" PRIu64,
                    offset);
    return 0;
}

static int unpack_section(struct walk *walk, const struct section *section, struct span stored,
                          struct reader *content, struct error *err)
{
    struct dat *dat = walk->dat;
    struct reader r = reader_over(stored, dat->layout.order);
    size_t packed_size = section->compression ? read_u32(&r) : stored.size;
    size_t size = section->compression ? read_u32(&r) : stored.size;

    if ((uint64_t)dat->memory.size_bytes + size > DAT_MAX_METADATA_BYTES)
        return fail(err, E_BAD_CAPTURE, "the metadata exceeds %d MiB",
                    DAT_MAX_METADATA_BYTES >> 20);
    uint8_t *plain = arena_allocate(&dat->memory, size);

    *content = reader_over(span_of(plain, size), dat->layout.order);
    if (section->compression && size)
        return dat_decompress(section->compression, walk->decompressor, read_span(&r, packed_size),
                              plain, size, err);
    memcpy(plain, stored.bytes, size);
    return 0;
}

/* The content lasts as long as the dat does. */
static int read_section(struct walk *walk, enum dat_id id, uint64_t offset, struct section *section,
                        struct reader *content, struct error *err)
{
    struct dat *dat = walk->dat;
    struct span stored;

    if (read_section_header(dat, offset, section, err))
        return -1;
    if (section->id != id)
        return fail(err, E_BAD_CAPTURE, "the section at %" PRIu64 " is number %d, not %d", offset,
                    section->id, id);
    if (section->size > dat->file->size - section->offset)
        return fail(err, E_TRUNCATED, "the capture is truncated in its section at %" PRIu64,
                    offset);
    if (window_read(&dat->start, section->offset, MIN(section->size, DAT_MAX_METADATA_BYTES + 1),
                    &stored, err))
        return -1;
    if (unpack_section(walk, section, stored, content, err))
        return fail_within(err, "the section at %" PRIu64, offset);
    return 0;
}

static int read_buffer_option(struct dat *dat, struct reader *r, struct error *err)
{
    uint64_t offset = read_u64(r);
    const char *name = read_string(r), *clock = read_string(r);
    struct subbuffer_layout layout = {.data_offset = 16, .long_size = 8, .size = read_u32(r)};
    uint32_t count = read_u32(r);
    struct section section = {.compression = dat->compression};

    *array_push(&dat->instances) = (struct dat_instance){name, offset};
    if (r->overrun || count > r->left / 20)
        return fail(err, E_BAD_CAPTURE, "the option that describes a buffer is malformed");
    if (!count)
        return 0;
    if (subbuffer_layout_check(&layout, err) ||
        (read_section_header(dat, offset, &section, err) && err->code != E_TRUNCATED))
        return -1;
    if (!dat->rings.count && *clock)
        dat->clock = clock;
    while (count--) {
        struct dat_ring ring = {dat->file, .compression = section.compression,
                                .subbuffer_size = layout.size, .instance = name};

        ring.cpu = (int)(read_u32(r) & INT32_MAX);
        ring.offset = read_u64(r);
        ring.size = read_u64(r);
        if (dat_add_ring(dat, ring, err))
            return -1;
    }
    return 0;
}

static int read_options(struct walk *walk, struct error *err)
{
    struct dat *dat = walk->dat;
    struct section section;
    struct reader r;

    if (read_section(walk, DAT_OPTIONS, walk->next_options, &section, &r, err))
        return -1;
    walk->end_of_options = section.offset + section.size;
    for (;;) {
        enum dat_id id = read_u16(&r);
        struct span option = read_span(&r, read_u32(&r));
        struct reader fields = reader_over(option, r.order);

        if (r.overrun)
            return fail(err, E_BAD_CAPTURE, "an option runs past the end of its section");
        if (id == DAT_OPTIONS) {
            walk->next_options = read_u64(&fields);
            return 0;
        }
        dat->has_latency_text |= id == DAT_LATENCY_TEXT;
        if (id >= DAT_HEADERS && id <= DAT_TASK_NAMES)
            walk->metadata_offsets[id] = read_u64(&fields);
        else if (id == DAT_BUFFER ? read_buffer_option(dat, &fields, err)
                                  : dat_read_option(dat, id, option, err))
            return -1;
    }
}

static int follow_options(struct walk *walk, struct error *err)
{
    for (int count = 0; walk->next_options; count++) {
        if (count == MAX_OPTION_SECTIONS)
            return fail(err, E_BAD_CAPTURE, "the chain of option sections does not end");
        if (read_options(walk, err) == 0)
            continue;
        if (err->code != E_TRUNCATED || !walk->metadata_offsets[DAT_HEADERS])
            return -1;
        walk->dat->is_cut = true;
        break;
    }
    return 0;
}

static int read_metadata(struct walk *walk, struct error *err)
{
    if (!walk->metadata_offsets[DAT_HEADERS])
        return fail(err, E_BAD_CAPTURE, "the capture does not describe its ring buffer");
    for (enum dat_id id = DAT_HEADERS; id <= DAT_TASK_NAMES; id++) {
        struct section section;
        struct reader r;

        if (walk->metadata_offsets[id] &&
            (read_section(walk, id, walk->metadata_offsets[id], &section, &r, err) ||
             dat_read_metadata(walk->dat, id, &r, err)))
            return -1;
    }
    return 0;
}

/* A buffer's option comes after its data, so a cut file ends in data that nothing points to. */
static int salvage_last_section(struct walk *walk, struct error *err)
{
    struct dat *dat = walk->dat;
    struct section section;

    if (read_section_header(dat, walk->end_of_options, &section, err)) {
        dat->is_cut |= !dat->instances.count && !dat->has_latency_text;
        return err->code == E_TRUNCATED ? 0 : -1;
    }
    if (section.id != DAT_BUFFER)
        return 0;
    array_each (instance, &dat->instances)
        if (instance->offset == walk->end_of_options)
            return 0;
    uint64_t rest = dat->file->size - section.offset;

    dat->is_cut = true;
    return dat_salvage(dat, section.offset, section.size ? MIN(section.size, rest) : rest,
                       section.compression, err);
}

static int read_start(struct walk *walk, size_t offset, struct error *err)
{
    static const char *const names[] = {
        [DAT_PLAIN] = "none", [DAT_ZLIB] = "zlib", [DAT_ZSTD] = "zstd"};
    struct dat *dat = walk->dat;
    struct span start;

    if (window_read(&dat->start, offset, 256, &start, err))
        return -1;
    struct reader r = reader_over(start, dat->layout.order);
    const char *name = read_string(&r);

    read_string(&r); /* the compressor's version */
    walk->next_options = read_u64(&r);
    if (r.overrun)
        return fail(err, E_TRUNCATED, "the capture is truncated in its first bytes");
    for (dat->compression = 0; dat->compression < COUNT_OF(names); dat->compression++)
        if (strcmp(names[dat->compression], name) == 0)
            return 0;
    return fail(err, E_BAD_CAPTURE, "compression \"%s\" is not none, zlib or zstd", name);
}

int dat_read_v7(struct dat *dat, size_t offset, struct error *err)
{
    struct walk walk = {.dat = dat, .decompressor = allocated(ZSTD_createDCtx())};
    bool failed = read_start(&walk, offset, err) || follow_options(&walk, err) ||
                  read_metadata(&walk, err) || salvage_last_section(&walk, err);

    ZSTD_freeDCtx(walk.decompressor);
    return failed ? -1 : 0;
}
