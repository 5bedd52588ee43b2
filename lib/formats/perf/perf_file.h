/*
 * What a perf.data says about its samples. A file has that in its header and its feature sections,
 * and a pipe in records that come before the samples.
 */
#pragma once

#include "base/json.h"
#include "base/map.h"
#include "formats/perf/attr.h"
#include "formats/perf/record.h"
#include "symbols/binary.h"

struct build_id {
    const char *path;
    struct symbol_key key;
};

/* Code that the kernel made or loaded, such as a BPF program. */
struct kernel_code {
    uint64_t address, size;
    const char *name;
};

struct perf_file {
    enum byte_order order;
    bool is_pipe;
    const char *flaw; /* why the file cannot be whole, or NULL */
    struct record_reader records;

    ARRAY(struct attr *) attrs;
    struct map attrs_by_id;

    json_t *recorder; /* the features */
    ARRAY(struct build_id) build_ids;
    ARRAY(struct kernel_code) bpf_code;
    struct span tracing_data, bpf_programs, bpf_types;
    uint32_t aux_type; /* or 0 */

    struct arena memory;
};

/* A pipe needs its first 16 bytes. perf_file_close() is needed even on failure. */
int perf_file_open(struct perf_file *, const struct stream *, struct error *);
void perf_file_close(struct perf_file *);

/*
 * Takes in a record if it describes the recording and is no part of it. Returns 1 if so, 0, or -1.
 */
int perf_file_absorb(struct perf_file *, const struct perf_record *, struct error *);

/* The attr that an id belongs to, or NULL. */
static inline struct attr *perf_file_attr(const struct perf_file *file, uint64_t id)
{
    if (file->attrs.count <= 1 || !id)
        return file->attrs.count ? file->attrs.items[0] : nullptr;
    return map_get(&file->attrs_by_id, id);
}

/* The recording kernel's word size in bytes, or 0. */
unsigned perf_file_word_size(const struct perf_file *);

/* For the files that implement this. */
void perf_file_read_feature(struct perf_file *, uint64_t number, struct span);
void perf_file_read_build_id(struct perf_file *, uint16_t misc, struct span body);
void perf_file_name(struct attr *, struct span name);
void perf_file_read_bpf(struct perf_file *);
