/* The records of a perf.data file or pipe, one after another, with compressed ones unpacked. */
#pragma once

#include "formats/capture.h"

enum record_type {
    RECORD_MMAP = 1,
    RECORD_LOST,
    RECORD_COMM,
    RECORD_EXIT,
    RECORD_THROTTLE,
    RECORD_UNTHROTTLE,
    RECORD_FORK,
    RECORD_READ,
    RECORD_SAMPLE,
    RECORD_MMAP2,
    RECORD_AUX,
    RECORD_ITRACE_START,
    RECORD_LOST_SAMPLES,
    RECORD_SWITCH,
    RECORD_SWITCH_CPU_WIDE,
    RECORD_NAMESPACES,
    RECORD_KSYMBOL,
    RECORD_BPF_EVENT,
    RECORD_CGROUP,
    RECORD_TEXT_POKE,
    RECORD_AUX_OUTPUT_HW_ID,

    /* From here on they are perf's own, and have no trailer. */
    RECORD_ATTR = 64,
    RECORD_EVENT_TYPE,
    RECORD_TRACING_DATA,
    RECORD_BUILD_ID,
    RECORD_FINISHED_ROUND,
    RECORD_ID_INDEX,
    RECORD_AUXTRACE_INFO,
    RECORD_AUXTRACE,
    RECORD_THREAD_MAP = 73,
    RECORD_CPU_MAP,
    RECORD_EVENT_UPDATE = 78,
    RECORD_TIME_CONV,
    RECORD_FEATURE,
    RECORD_COMPRESSED,
    RECORD_FINISHED_INIT,
    RECORD_COMPRESSED2,

    RECORD_SIMPLEPERF_EVENT_ID = 32774,
    RECORD_SIMPLEPERF_TRACING_DATA = 32777,

    /* Ours: the CPU's number and one page of an AUXTRACE record's payload. */
    RECORD_AUX_PAGE = 0x7fff0001,
};

/* The low bits of `misc`. */
enum cpu_mode {
    MODE_UNKNOWN,
    MODE_KERNEL,
    MODE_USER,
    MODE_HYPERVISOR,
    MODE_GUEST_KERNEL,
    MODE_GUEST_USER,
    MODE_MASK = 7
};

enum { RECORD_HEADER_SIZE = 8 };

struct perf_record {
    uint32_t type;
    uint16_t misc;
    struct span body;

    /* Some are followed by bytes that their size does not count. */
    uint64_t payload_position, payload_size;
};

/* Start with the first four members. */
struct record_reader {
    struct window window;
    enum byte_order order;
    uint64_t position, end;

    struct buffer joined;

    bool has_compressed;
    ZSTD_DCtx *decompressor;
    struct buffer unpacked;
    size_t unpacked_used;
};

void record_reader_clear(struct record_reader *);

/* Returns 1 with a record that lasts until the next call; 0 if no whole one is there; or -1. */
int record_next(struct record_reader *, struct perf_record *, struct error *);

/* After 0: whether part of a record is left over. */
bool record_reader_is_cut(const struct record_reader *);
