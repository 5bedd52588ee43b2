/* Walks a copied user stack, by the call frame information that libdw reads. */
#pragma once

#include "symbols/binary.h"

enum { UNWIND_MAX_FRAMES = 127 };

struct stack_snapshot {
    const char *arch; /* as uname calls it */
    enum byte_order order;
    size_t word_size;       /* of the task */
    uint64_t register_mask; /* in perf's numbering */
    struct span registers;  /* 64 bits for each bit of that */
    struct span stack;      /* from the stack pointer up */

    /* The binary that is mapped at an address, and that address within it; or NULL. */
    struct binary *(*locate)(void *context, uint64_t address, uint64_t *linked_address);
    void *context;
};

/*
 * Gives the current address and then the return addresses, and tells how many. It stops where it
 * does not know, and knows nothing of other machines than x86, arm64 and s390x.
 */
size_t unwind(const struct stack_snapshot *, uint64_t addresses[UNWIND_MAX_FRAMES]);
