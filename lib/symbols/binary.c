#include "symbols/binary.h"

#include <stdio.h>

#include "base/search.h"

enum { BINARY_VERSION = 1, SMALLEST_PAGE = 4096 };

/* A short id is sometimes stored padded with zeros, so those do not count. */
struct symbol_key symbol_key_of(struct span id)
{
    struct symbol_key key = {""};

    while (id.size && !id.bytes[id.size - 1])
        id.size--;
    for (size_t i = 0; i < MIN(id.size, sizeof key.text / 2); i++)
        snprintf(key.text + 2 * i, 3, "%02x", id.bytes[i]);
    return key;
}

void binary_clear(struct binary *binary)
{
    free(binary->functions.items);
    free(binary->segments.items);
    dwarf_cfi_end(binary->runtime_frames);
    dwarf_end(binary->dwarf);
    elf_end(binary->elf);
    *binary = (struct binary){};
}

void binary_encode(const struct binary *binary, struct buffer *out)
{
    uint64_t previous = 0;

    put_string(out, BINARY_MAGIC);
    put_bytes(out, (uint8_t[]){BINARY_VERSION, binary->names_grade, binary->layout_grade}, 3);
    put_varint(out, binary->segments.count);
    array_each (segment, &binary->segments) {
        put_varint(out, segment->offset);
        put_varint(out, segment->address);
        put_varint(out, segment->size);
    }
    put_varint(out, binary->functions.count);
    array_each (function, &binary->functions) {
        put_varint(out, function->address - previous);
        put_varint(out, function->size);
        put_varint(out, function->name.size);
        put_span(out, function->name);
        previous = function->address;
    }
    put_varint(out, binary->frames.size);
    put_span(out, binary->frames);
}

static void decode(struct reader *r, struct binary *binary)
{
    uint64_t address = 0;

    binary->names_grade = read_u8(r);
    binary->layout_grade = read_u8(r);
    for (uint64_t count = read_varint(r); count && !r->overrun; count--) {
        struct segment *segment = array_push(&binary->segments);

        segment->offset = read_varint(r);
        segment->address = read_varint(r);
        segment->size = read_varint(r);
    }
    for (uint64_t count = read_varint(r); count && !r->overrun; count--) {
        struct function *function = array_push(&binary->functions);

        function->address = address += read_varint(r);
        function->size = read_varint(r);
        function->name = read_span(r, read_varint(r));
    }
    binary->frames = read_span(r, read_varint(r));
}

#define SWAP(a, b)                                                                                 \
    do {                                                                                           \
        typeof(a) swapped = (a);                                                                   \
        (a) = (b);                                                                                 \
        (b) = swapped;                                                                             \
    } while (0)

int binary_merge(struct binary *binary, struct span stored, struct error *err)
{
    struct reader r = reader_over(stored, ORDER_LITTLE);
    struct binary other = {};

    if (!span_equal(read_span(&r, 4), span_of_string(BINARY_MAGIC)) ||
        read_u8(&r) != BINARY_VERSION)
        reader_fail(&r);
    decode(&r, &other);
    if (!r.overrun && other.names_grade > binary->names_grade) {
        binary->names_grade = other.names_grade;
        SWAP(binary->functions, other.functions);
    }
    if (!r.overrun && other.frames.size &&
        (!binary->frames.size || other.layout_grade > binary->layout_grade))
        binary->frames = other.frames;
    if (!r.overrun && other.layout_grade > binary->layout_grade) {
        binary->layout_grade = other.layout_grade;
        SWAP(binary->segments, other.segments);
    }
    binary_clear(&other);
    return r.overrun ? fail(err, E_BAD_CAPTURE, "these are not a binary's symbols") : 0;
}

static int compare_lines(const void *a, const void *b)
{
    const struct function *left = a, *right = b;

    return left->address != right->address ? COMPARE(left->address, right->address)
                                           : COMPARE(left->name.bytes, right->name.bytes);
}

static uint64_t read_hex(struct reader *r)
{
    read_span(r, span_starts_with(span_of(r->next, r->left), span_of_string("0x")) ? 2 : 0);
    return read_digits(r, 16);
}

void binary_read_jit_map(struct binary *binary, struct span text)
{
    for (struct reader lines = reader_over(text, ORDER_UNKNOWN); lines.left;) {
        struct reader r = reader_over(read_line(&lines), ORDER_UNKNOWN);
        uint64_t address = read_hex(&r), size = read_hex(&r);

        if (r.left)
            *array_push(&binary->functions) =
                (struct function){address, size, read_span(&r, r.left)};
    }
    array_sort(&binary->functions, compare_lines);
}

bool binary_locate(const struct binary *binary, uint64_t offset, uint64_t distance,
                   uint64_t *address)
{
    /* A loader maps a segment from the start of its first page. */
    if (binary->layout_grade == GRADE_PARTIAL && binary->segments.count == 1) {
        *address = binary->segments.items->address / SMALLEST_PAGE * SMALLEST_PAGE + distance;
        return true;
    }
    array_each (segment, &binary->segments) {
        if (binary->layout_grade == GRADE_FULL &&
            offset + distance - segment->offset < segment->size) {
            *address = segment->address + (offset + distance - segment->offset);
            return true;
        }
    }
    return false;
}

const struct function *binary_function_at(const struct binary *binary, uint64_t address)
{
    const struct function *function =
        search_at_most(binary->functions.items, binary->functions.count, sizeof *function, address);

    return function && address - function->address < function->size ? function : nullptr;
}

const struct function *binary_function_named(const struct binary *binary, const char *name)
{
    array_each (function, &binary->functions)
        if (span_equal(function->name, span_of_string(name)))
            return function;
    return nullptr;
}

Dwarf_Frame *binary_frame_at(struct binary *binary, uint64_t address)
{
    Dwarf_Frame *frame = nullptr;

    if (!binary->has_opened_frames && binary->frames.size) {
        elf_version(EV_CURRENT);
        binary->elf = elf_memory((char *)binary->frames.bytes, binary->frames.size);
        binary->runtime_frames = dwarf_getcfi_elf(binary->elf);
        binary->dwarf = dwarf_begin_elf(binary->elf, DWARF_C_READ, nullptr);
        binary->debug_frames = dwarf_getcfi(binary->dwarf);
    }
    binary->has_opened_frames = true;
    if (dwarf_cfi_addrframe(binary->runtime_frames, address, &frame) == 0 ||
        dwarf_cfi_addrframe(binary->debug_frames, address, &frame) == 0)
        return frame;
    return nullptr;
}
