/* Cutting some of an ftrace capture's events out, as a trace.dat that stands alone. */
#pragma once

#include "formats/format.h"

struct ftrace_cut {
    int64_t from, to; /* `to` is left out, unless it is INT64_MAX */

    /* Is given the order columns of each event in that time. NULL keeps all. */
    bool (*keeps)(void *context, int64_t ts, int64_t stream, uint64_t tie);
    void *context;
};

/* The cut is put together in memory. */
int ftrace_export_cut(const struct capture *, const struct ftrace_cut *, struct output *,
                      struct error *);
