/* The fields of a sample, and those of them that label other records. */
#pragma once

#include "formats/perf/perf_file.h"

struct sample {
    uint64_t values[SAMPLE_FIELD_COUNT]; /* of those fields that are one number */
    int32_t pid, tid;

    /* Only those that the attr samples are set. */
    struct span counters, callchain, raw, branches, user_registers, user_stack, interrupt_registers;
    uint64_t branch_index;
    size_t user_word_size; /* or 0 if there are no user registers */
};

/* The attr of a record that the kernel made, or NULL if its id is not known. */
struct attr *record_attr(const struct perf_file *, const struct perf_record *);

/* Its time, or 0 if it has none. */
uint64_t record_time(const struct attr *, const struct perf_record *);

/* Returns false if the record is too short for its attr. */
bool sample_parse(const struct attr *, struct span body, struct sample *);

/* Reads the task and the CPU at the end of any other kernel record. Those it lacks are -1. */
void trailer_parse(const struct attr *, struct span body, struct sample *);

struct counter {
    uint64_t value, id;
};

/* Steps through sample->counters: start with *index = 0. */
bool sample_next_counter(const struct attr *, const struct sample *, size_t *index,
                         struct counter *);
