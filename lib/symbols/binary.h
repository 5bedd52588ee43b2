/* What naming and unwinding need of one executable or library. docs/protocol.md has its stored
 * form. */
#pragma once

#include <elfutils/libdw.h>

#include "base/buffer.h"

#define BINARY_MAGIC "TWSY"

/* A build id in hexadecimal, or another hash that names a set of symbols. */
struct symbol_key {
    char text[65];
};

struct symbol_key symbol_key_of(struct span build_id);

struct function {
    uint64_t address, size; /* the address first, for search_at_most() */
    struct span name;
};

struct segment {
    uint64_t offset, address, size;
};

/* A better source of a part replaces a worse one. */
enum binary_grade { GRADE_NONE, GRADE_PARTIAL, GRADE_FULL };

/* All zeros is one about which nothing is known. It points into the bytes that it was read from. */
struct binary {
    enum binary_grade names_grade; /* partial: exported functions only */
    ARRAY(struct function) functions;

    enum binary_grade
        layout_grade; /* partial: from a debug file, whose offsets are not the binary's */
    ARRAY(struct segment) segments; /* the executable ones */

    struct span frames; /* an ELF file with nothing but call frame information */
    Elf *elf;
    Dwarf *dwarf;
    Dwarf_CFI *runtime_frames, *debug_frames;
    bool has_opened_frames;
};

void binary_clear(struct binary *);

void binary_encode(const struct binary *, struct buffer *);

/* Takes over the parts of a stored binary that are better than those it has. */
int binary_merge(struct binary *, struct span stored, struct error *);

/* Reads the lines of a /tmp/perf-PID.map. A later line replaces an earlier one at its address. */
void binary_read_jit_map(struct binary *, struct span text);

/* The link-time address of a byte that is `distance` into a mapping of the file from `offset`. */
bool binary_locate(const struct binary *, uint64_t offset, uint64_t distance, uint64_t *address);

/* These return NULL if there is none. */
const struct function *binary_function_at(const struct binary *, uint64_t address);
const struct function *binary_function_named(const struct binary *, const char *name);

/* The rule for unwinding at an address, or NULL. The caller frees it. */
Dwarf_Frame *binary_frame_at(struct binary *, uint64_t address);
