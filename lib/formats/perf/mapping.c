#include "formats/perf/mapping.h"

#include <inttypes.h>

enum { MISC_MMAP_DATA = 1 << 13, MISC_MMAP_BUILD_ID = 1 << 14, BUILD_ID_ROOM = 20 };

bool mapping_parse(const struct perf_record *record, enum byte_order order, struct mapping *mapping)
{
    struct reader r = reader_over(record->body, order);

    *mapping = (struct mapping){.is_kernel = (record->misc & MODE_MASK) == MODE_KERNEL,
                                .is_executable = !(record->misc & MISC_MMAP_DATA)};
    mapping->pid = (int32_t)read_u32(&r);
    mapping->tid = (int32_t)read_u32(&r);
    mapping->start = read_u64(&r);
    mapping->size = read_u64(&r);
    mapping->offset = read_u64(&r);
    if (record->type == RECORD_MMAP2 && (record->misc & MISC_MMAP_BUILD_ID)) {
        size_t size = read_u8(&r);

        read_span(&r, 3);
        struct span id = read_span(&r, BUILD_ID_ROOM);

        mapping->key = symbol_key_of(span_of(id.bytes, MIN(size, id.size)));
    } else if (record->type == RECORD_MMAP2) {
        mapping->identity.major = read_u32(&r);
        mapping->identity.minor = read_u32(&r);
        mapping->identity.inode = read_u64(&r);
        mapping->identity.generation = read_u64(&r);
    }
    if (record->type == RECORD_MMAP2) {
        mapping->protection = read_u32(&r);
        mapping->flags = read_u32(&r);
    }
    mapping->path = read_string(&r);
    return !r.overrun;
}

bool mapping_is_anonymous(const struct mapping *mapping)
{
    static const char *const prefixes[] = {"//anon",  "/dev/zero", "/anon_hugepage", "/SYSV",
                                           "/memfd:", "[heap]",    "[stack",         "[anon"};

    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (span_starts_with(span_of_string(mapping->path), span_of_string(prefixes[i])))
            return true;
    return false;
}

char *jit_map_path(int32_t pid)
{
    return string_format("/tmp/perf-%d.map", pid);
}

static void put_place(struct buffer *out, struct file_identity identity, const char *path)
{
    put_format(out, " %u:%u %" PRIu64 " %" PRIu64 " %s\n", identity.major, identity.minor,
               identity.inode, identity.generation, path);
}

void put_symbol_link(struct buffer *out, const struct symbol_key *key,
                     struct file_identity identity, const char *path)
{
    if (strchr(path, '\n'))
        return;
    put_string(out, key->text);
    put_place(out, identity, path);
}

struct symbol_key find_symbol_link(struct span lines, struct file_identity identity,
                                   const char *path)
{
    struct symbol_key key = {""};
    struct buffer place = {};

    put_place(&place, identity, path);
    const uint8_t *end = lines.size ? memmem(lines.bytes, lines.size, place.bytes, place.size)
                                    : nullptr,
                  *start = end;

    while (start && start > lines.bytes && start[-1] != '\n')
        start--;
    if (end && (size_t)(end - start) < sizeof key.text)
        memcpy(key.text, start, end - start);
    buffer_free(&place);
    return key;
}
