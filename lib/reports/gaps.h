/* Where a trace has lost events, for whoever pairs its events in time order. */
#pragma once

#include "query/snapshot.h"

enum { CPU_ANY = -1 };

struct gap {
    int64_t from, to; /* of the events on either side, or the ends of the range */
    int32_t cpu;      /* or CPU_ANY */
};

struct gaps {
    ARRAY(struct gap) list; /* by `from` */
    size_t begun;
    int64_t latest_end;  /* of the gaps that have begun */
    struct map cpu_ends; /* by CPU, the one of them that ends last */
};

void gaps_open(struct gaps *, const struct trace_view *);
void gaps_close(struct gaps *);

/*
 * Whether events of the CPU, or with CPU_ANY of any, may be missing between two times. `end` must
 * not fall from one call to the next.
 */
bool gaps_between(struct gaps *, int64_t begin, int64_t end, int32_t cpu);
