/* The trace.dat options that turn a ring buffer's timestamps into the ones that users see. */
#pragma once

#include "base/buffer.h"

/* One measurement of a guest's clock against its host's. */
struct sync_point {
    int64_t time, offset;
    uint64_t scale, scale_shift;
};

struct sync_points {
    struct sync_point *items; /* by rising time */
    size_t count, capacity;
};

/* All zeros changes nothing. */
struct timeline {
    ARRAY(struct sync_points) cpus;
    bool interpolate;
    uint32_t cycles_multiplier, cycles_shift;
    uint64_t offset_ns;
};

/* Reads a TIME_SHIFT option, or fails the reader. */
void timeline_read_sync_points(struct timeline *, struct reader *);
void timeline_clear(struct timeline *);

int64_t timeline_convert(const struct timeline *, int cpu, uint64_t time);
