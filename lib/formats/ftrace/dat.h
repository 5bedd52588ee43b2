/* The trace.dat container, versions 6 and 7: all but the events. */
#pragma once

#include "formats/capture.h"
#include "formats/ftrace/subbuffer.h"
#include "formats/ftrace/timeline.h"

#define DAT_MAGIC "\x17\x08\x44tracing"

enum { DAT_MAX_METADATA_BYTES = 256 << 20, DAT_MAX_RINGS = 16384, CPU_UNKNOWN = -1 };

/* Options and sections share their numbers. */
enum dat_id {
    DAT_OPTIONS = 0,
    DAT_DATE = 1,
    DAT_CPU_STATS = 2,
    DAT_BUFFER = 3,
    DAT_CLOCK = 4,
    DAT_UNAME = 5,
    DAT_OFFSET = 7,
    DAT_CPU_COUNT = 8,
    DAT_TOOL_VERSION = 9,
    DAT_TRACE_ID = 11,
    DAT_TIME_SHIFT = 12,
    DAT_CYCLES_TO_NS = 14,
    DAT_HEADERS = 16,
    DAT_FTRACE_FORMATS = 17,
    DAT_EVENT_FORMATS = 18,
    DAT_KALLSYMS = 19,
    DAT_PRINTK = 20,
    DAT_TASK_NAMES = 21,
    DAT_LATENCY_TEXT = 22,
};

enum dat_compression { DAT_PLAIN, DAT_ZLIB, DAT_ZSTD };

struct dat_format {
    const char *system;
    struct span text;
};

/* Where one CPU's sub-buffers of one instance are. */
struct dat_ring {
    const struct stream *stream;
    uint64_t offset, size;
    enum dat_compression compression; /* if any: a count, then chunks, and `size` is unused */
    size_t subbuffer_size;
    const char *instance; /* "" is the top one */
    int cpu;
};

/* A ring's counters when the recording stopped. */
struct dat_stats {
    const char *instance;
    int cpu;
    uint64_t kept, overwritten, dropped;
};

struct dat_instance {
    const char *name;
    uint64_t offset;
};

struct dat {
    unsigned version;
    struct subbuffer_layout layout;
    enum dat_compression compression;

    ARRAY(struct dat_format) formats;
    struct span header_event, kallsyms, printk_formats, task_names;

    const char *clock, *uname, *tool_version; /* or NULL */
    uint64_t trace_id;
    uint32_t cpu_count;
    bool has_wall_time, has_latency_text;
    struct timeline timeline;
    ARRAY(struct dat_stats) stats;
    const char *stats_instance; /* of the counters that come next */

    ARRAY(struct dat_instance) instances;
    ARRAY(struct dat_ring) rings;
    bool is_cut; /* there were rings that the file no longer locates */

    const struct stream *file;
    struct window start; /* in version 6, the spans above point into this */
    struct span header;  /* in version 6, all that precedes "flyrecord" */
    struct arena memory;
};

/* Reads a file, or a live trace's header, which ends where a version 6 file says "flyrecord". */
int dat_open(struct dat *, const struct stream *, struct error *);
/* Reads only the metadata, from the like of a header that perf stores. It must outlast the dat. */
int dat_read_tracing_data(struct dat *, struct span, struct error *);
/* Needed even if dat_open() failed. */
void dat_close(struct dat *);

/* Adds a ring, unless it is empty. */
int dat_add_ring(struct dat *, struct dat_ring, struct error *);

/* Decompresses exactly `size` bytes. */
int dat_decompress(enum dat_compression, ZSTD_DCtx *, struct span packed, uint8_t *plain,
                   size_t size, struct error *);
