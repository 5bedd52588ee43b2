/* MMAP and MMAP2 records. */
#pragma once

#include "formats/perf/perf_file.h"

#define KERNEL_MAPPING "[kernel.kallsyms]"

/* What tells one file from another that has had its path. All zeros if the record does not say. */
struct file_identity {
    uint32_t major, minor;
    uint64_t inode, generation;
};

struct mapping {
    int32_t pid, tid;
    uint64_t start, size, offset;
    struct file_identity identity;
    struct symbol_key key; /* empty unless the record has the build id */
    uint32_t protection, flags;
    bool is_kernel, is_executable;
    const char *path;
};

/* The path points into the record. Returns false if that is malformed. */
bool mapping_parse(const struct perf_record *, enum byte_order, struct mapping *);

/* Whether it is memory of no file, where a JIT compiler would put code. */
bool mapping_is_anonymous(const struct mapping *);

/* The file in which such a compiler lists a process's functions. The caller frees it. */
char *jit_map_path(int32_t pid);

/* Appends a line for a stream of CONTENT_SYMBOL_LINKS, which says where a path's symbols are. */
void put_symbol_link(struct buffer *, const struct symbol_key *, struct file_identity,
                     const char *path);

/* The key that such lines give, or an empty one. */
struct symbol_key find_symbol_link(struct span lines, struct file_identity, const char *path);
