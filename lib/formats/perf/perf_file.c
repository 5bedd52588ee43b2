#include "formats/perf/perf_file.h"

enum {
    PIPE_HEADER_SIZE = 16,
    OLD_HEADER_SIZE = 72,
    HEADER_SIZE = 104,
    FEATURE_COUNT = 256,
    FEATURE_HOSTNAME = 3
};
enum { SECTION_MAX_BYTES = 256 << 20, MAX_ATTRS = 1 << 16 };
enum { UPDATE_NAME = 2, MISC_BUILD_ID_SIZE = 1 << 15, EVENT_TYPE_NAME_SIZE = 64 };

struct section {
    uint64_t offset, size;
};

static struct section read_section(struct reader *r)
{
    uint64_t offset = read_u64(r);

    return (struct section){offset, read_u64(r)};
}

/* The bytes last as long as the file. Fails with E_TRUNCATED if they are not all there. */
static int load(struct perf_file *file, struct section section, struct span *bytes,
                struct error *err)
{
    const struct stream *stream = file->records.window.stream;

    if (section.size &&
        (section.offset > stream->size || section.size > stream->size - section.offset))
        return fail(err, E_TRUNCATED, "the capture is truncated");
    if (section.size + file->memory.size_bytes > SECTION_MAX_BYTES)
        return fail(err, E_BAD_CAPTURE, "the metadata exceeds %d MiB", SECTION_MAX_BYTES >> 20);
    if (window_read(&file->records.window, section.offset, section.size, bytes, err))
        return -1;
    bytes->bytes = (const uint8_t *)arena_copy(&file->memory, bytes->bytes, bytes->size);
    return bytes->size < section.size ? fail(err, E_TRUNCATED, "the capture is truncated") : 0;
}

static int add_attr(struct perf_file *file, struct span bytes, struct span ids, struct error *err)
{
    if (bytes.size < ATTR_FIRST_SIZE)
        return fail(err, E_BAD_CAPTURE, "an event attribute cannot be %zu bytes", bytes.size);
    if (file->attrs.count == MAX_ATTRS)
        return fail(err, E_BAD_CAPTURE, "a capture is limited to %d event attributes", MAX_ATTRS);
    struct attr *attr = *array_push(&file->attrs) = allocate(1, sizeof *attr);

    attr_parse(attr, bytes, file->order);
    for (struct reader r = reader_over(ids, file->order); r.left >= 8;)
        map_put(&file->attrs_by_id, read_u64(&r), attr);
    return 0;
}

static int read_attrs(struct perf_file *file, struct section section, uint64_t entry_size,
                      struct error *err)
{
    struct span entries, ids;

    if (entry_size < ATTR_FIRST_SIZE + sizeof section || section.size % entry_size)
        return fail(err, E_BAD_CAPTURE, "the header gives event attributes an impossible size");
    if (load(file, section, &entries, err))
        return fail_within(err, "the event attributes");
    for (struct reader r = reader_over(entries, file->order); r.left;) {
        struct span attr = read_span(&r, entry_size - sizeof section);

        if (load(file, read_section(&r), &ids, err) || add_attr(file, attr, ids, err))
            return fail_within(err, "event attribute %zu", file->attrs.count);
    }
    return 0;
}

void perf_file_name(struct attr *attr, struct span name)
{
    name = span_to_nul(name);
    if (!attr || !name.size)
        return;
    free(attr->name);
    attr->name = string_format("%.*s", (int)name.size, name.bytes);
}

/* Before 2013, tracepoints were named by their config. */
static void read_event_type(struct perf_file *file, struct reader *r)
{
    uint64_t config = read_u64(r);
    struct span name = read_span(r, MIN(r->left, EVENT_TYPE_NAME_SIZE));

    array_each (attr, &file->attrs)
        if ((*attr)->config == config && (*attr)->type == ATTR_TRACEPOINT && !(*attr)->name)
            perf_file_name(*attr, name);
}

/* The bitmap is an array of the writer's long, whose size shows in where HOSTNAME's bit falls. */
static bool has_feature(const struct perf_file *file, struct span bitmap, unsigned feature)
{
    size_t word = file->order == ORDER_BIG &&
                          !(load_uint(bitmap.bytes, 8, ORDER_BIG) >> FEATURE_HOSTNAME & 1) &&
                          load_uint(bitmap.bytes, 4, ORDER_BIG)
                      ? 4
                      : 8;

    return load_uint(bitmap.bytes + feature / (8 * word) * word, word, file->order) >>
               feature % (8 * word) &
           1;
}

static int read_features(struct perf_file *file, struct span bitmap, uint64_t offset,
                         struct error *err)
{
    struct span table, content;
    size_t count = 0;

    for (unsigned feature = 0; feature < FEATURE_COUNT; feature++)
        count += has_feature(file, bitmap, feature);
    if (load(file, (struct section){offset, count * sizeof(struct section)}, &table, err))
        return -1;
    struct reader r = reader_over(table, file->order);

    for (unsigned feature = 0; feature < FEATURE_COUNT; feature++) {
        if (!has_feature(file, bitmap, feature))
            continue;
        if (load(file, read_section(&r), &content, err))
            return -1;
        perf_file_read_feature(file, feature, content);
    }
    return 0;
}

static int read_header(struct perf_file *file, struct reader *r, uint64_t size, struct error *err)
{
    uint64_t attr_size = read_u64(r);
    struct section attrs = read_section(r), data = read_section(r), event_types = read_section(r);
    struct span bitmap = read_span(r, size >= HEADER_SIZE ? FEATURE_COUNT / 8 : 0), types;

    if (r->overrun)
        return fail(err, E_TRUNCATED, "the capture is truncated in its header");
    if (data.offset > INT64_MAX || data.size > INT64_MAX)
        return fail(err, E_BAD_CAPTURE, "the header puts the data at an impossible offset");
    if (read_attrs(file, attrs, attr_size, err) || load(file, event_types, &types, err))
        return -1;
    for (struct reader each = reader_over(types, file->order); each.left;)
        read_event_type(file, &each);
    file->records.position = data.offset;
    if (!data.size && data.offset < file->records.window.stream->size) {
        file->flaw = "the recording never finished";
        return 0;
    }
    file->records.end = data.offset + data.size;
    if (!bitmap.size || read_features(file, bitmap, file->records.end, err) == 0)
        return 0;
    file->flaw = "the file ends before its description of the events does";
    return err->code == E_TRUNCATED ? 0 : -1;
}

int perf_file_open(struct perf_file *file, const struct stream *stream, struct error *err)
{
    struct span start;

    *file = (struct perf_file){.records = {{stream}, .end = UINT64_MAX}, .recorder = json_object()};
    if (window_read(&file->records.window, 0, HEADER_SIZE, &start, err))
        return -1;
    if (start.size < PIPE_HEADER_SIZE)
        return fail(err, E_TRUNCATED, "the capture is truncated in its header");

    /*
     * The old magic reads alike in both orders, but the header's size is a small number in one
     * only.
     */
    file->order = file->records.order =
        load_uint(start.bytes + 8, 8, ORDER_LITTLE) <= UINT32_MAX ? ORDER_LITTLE : ORDER_BIG;
    struct reader r = reader_over(
        span_of(arena_copy(&file->memory, start.bytes, start.size), start.size), file->order);

    read_span(&r, 8);
    uint64_t size = read_u64(&r);

    if ((file->is_pipe = size == PIPE_HEADER_SIZE)) {
        file->records.position = size;
        return 0;
    }
    if (size < OLD_HEADER_SIZE || size > KIB)
        return fail(err, E_BAD_CAPTURE, "a perf.data header cannot be %llu bytes",
                    (unsigned long long)size);
    return read_header(file, &r, size, err);
}

void perf_file_close(struct perf_file *file)
{
    record_reader_clear(&file->records);
    array_each (attr, &file->attrs) {
        free((*attr)->name);
        free(*attr);
    }
    free(file->attrs.items);
    free(file->build_ids.items);
    free(file->bpf_code.items);
    map_clear(&file->attrs_by_id, nullptr);
    json_decref(file->recorder);
    arena_clear(&file->memory);
}

void perf_file_read_build_id(struct perf_file *file, uint16_t misc, struct span body)
{
    struct reader r = reader_over(body, file->order);

    read_u32(&r); /* the machine's pid */
    struct span id = read_span(&r, 20);
    size_t size = read_u8(&r);

    read_span(&r, 3);
    id.size = misc & MISC_BUILD_ID_SIZE ? MIN(size, id.size) : id.size;
    if (!r.overrun && (misc & MODE_MASK) < MODE_GUEST_KERNEL)
        *array_push(&file->build_ids) =
            (struct build_id){arena_copy(&file->memory, r.next, r.left), symbol_key_of(id)};
}

static int absorb_attr(struct perf_file *file, struct reader *r, struct error *err)
{
    struct reader ahead = *r;

    read_u32(&ahead);
    uint32_t size = read_u32(&ahead);
    struct span attr = read_span(r, size ? size : ATTR_FIRST_SIZE);

    return add_attr(file, attr, read_span(r, r->left), err);
}

static void absorb_simpleperf_ids(struct perf_file *file, struct reader *r)
{
    for (uint64_t count = read_u64(r); count && r->left; count--) {
        uint64_t index = read_u64(r), id = read_u64(r);

        if (index < file->attrs.count)
            map_put(&file->attrs_by_id, id, file->attrs.items[index]);
    }
}

static struct span keep(struct perf_file *file, struct span bytes)
{
    return span_of(arena_copy(&file->memory, bytes.bytes, bytes.size), bytes.size);
}

int perf_file_absorb(struct perf_file *file, const struct perf_record *record, struct error *err)
{
    struct reader r = reader_over(record->body, file->order);
    uint64_t number;

    switch (record->type) {
    case RECORD_ATTR:
        return absorb_attr(file, &r, err) ? -1 : 1;
    case RECORD_TRACING_DATA:
        return load(file, (struct section){record->payload_position, record->payload_size},
                    &file->tracing_data, err)
                   ? -1
                   : 1;
    case RECORD_SIMPLEPERF_TRACING_DATA:
        file->tracing_data = keep(file, read_span(&r, read_u32(&r)));
        return 1;
    case RECORD_SIMPLEPERF_EVENT_ID:
        absorb_simpleperf_ids(file, &r);
        return 1;
    case RECORD_EVENT_TYPE:
        read_event_type(file, &r);
        return 1;
    case RECORD_BUILD_ID:
        perf_file_read_build_id(file, record->misc, record->body);
        return 1;
    case RECORD_FEATURE:
        number = read_u64(&r);
        perf_file_read_feature(file, number, keep(file, read_span(&r, r.left)));
        return 1;
    case RECORD_EVENT_UPDATE:
        if (read_u64(&r) == UPDATE_NAME && (number = read_u64(&r), !r.overrun))
            perf_file_name(perf_file_attr(file, number), span_of(r.next, r.left));
        return 1;
    case RECORD_AUXTRACE_INFO:
        file->aux_type = read_u32(&r);
        return 1;
    default: /* these only tell perf how to find or show things */
        return record->type == RECORD_ID_INDEX || record->type == RECORD_THREAD_MAP ||
               record->type == RECORD_CPU_MAP || record->type == RECORD_TIME_CONV ||
               record->type == RECORD_FINISHED_INIT;
    }
}

unsigned perf_file_word_size(const struct perf_file *file)
{
    const char *arch = json_string_at(file->recorder, "arch");

    if (!arch)
        return 0;
    return strstr(arch, "64") || strcmp(arch, "s390x") == 0 || strcmp(arch, "alpha") == 0 ? 8 : 4;
}
