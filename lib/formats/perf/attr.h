/* perf_event_attr: what one recorded event was, and how its samples are laid out. */
#pragma once

#include "base/buffer.h"

/* The numbers of the kernel's ABI, which is ahead of any one system's header. */
enum sample_field {
    SAMPLE_IP,
    SAMPLE_TID,
    SAMPLE_TIME,
    SAMPLE_ADDR,
    SAMPLE_READ,
    SAMPLE_CALLCHAIN,
    SAMPLE_ID,
    SAMPLE_CPU,
    SAMPLE_PERIOD,
    SAMPLE_STREAM_ID,
    SAMPLE_RAW,
    SAMPLE_BRANCH_STACK,
    SAMPLE_REGS_USER,
    SAMPLE_STACK_USER,
    SAMPLE_WEIGHT,
    SAMPLE_DATA_SRC,
    SAMPLE_IDENTIFIER,
    SAMPLE_TRANSACTION,
    SAMPLE_REGS_INTR,
    SAMPLE_PHYS_ADDR,
    SAMPLE_AUX,
    SAMPLE_CGROUP,
    SAMPLE_DATA_PAGE_SIZE,
    SAMPLE_CODE_PAGE_SIZE,
    SAMPLE_WEIGHT_STRUCT,
    SAMPLE_FIELD_COUNT
};

enum { READ_TIME_ENABLED = 1, READ_TIME_RUNNING = 2, READ_ID = 4, READ_GROUP = 8, READ_LOST = 16 };
enum { BRANCH_HW_INDEX = 1 << 17, BRANCH_COUNTERS = 1 << 19 };
enum { ATTR_HARDWARE, ATTR_SOFTWARE, ATTR_TRACEPOINT, ATTR_CACHE, ATTR_RAW, ATTR_BREAKPOINT };
enum { ATTR_FIRST_SIZE = 64, ATTR_KNOWN_SIZE = 144 };

struct attr {
    uint8_t bytes[ATTR_KNOWN_SIZE]; /* as recorded, with zeros for what it lacked */
    enum byte_order order;

    uint32_t type;
    uint64_t config, period, sample_type, read_format, branch_type, user_registers,
        interrupt_registers;
    bool labels_all_records; /* sample_id_all */

    char *name; /* or NULL until something names it */
    void *user; /* for whoever reads the samples */
};

void attr_parse(struct attr *, struct span, enum byte_order);

static inline bool attr_samples(const struct attr *attr, enum sample_field field)
{
    return attr->sample_type >> field & 1;
}

/*
 * A bit-field by its place on a little-endian machine. A big-endian one counts from the other end.
 */
static inline uint64_t bit_field(uint64_t word, unsigned position, unsigned width,
                                 enum byte_order order)
{
    return word >> (order == ORDER_BIG ? 64 - position - width : position) &
           ((UINT64_C(1) << width) - 1);
}

/* A member by the name that `perf evlist -v` gives it. */
uint64_t attr_member(const struct attr *, const char *name);

/* What `perf evlist -v` prints after the event's name. */
void put_attr(struct buffer *, const struct attr *);

/* The name that perf gives an event whose file does not name it. */
void put_attr_name(struct buffer *, const struct attr *);
