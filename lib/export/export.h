/* The events of a scan as files for other tools. docs/reports.md describes them. */
#pragma once

#include "base/output.h"
#include "reports/profile.h"

struct export
{
    struct scan *scan;
    struct profile profile; /* for the formats that are made of one */
    struct output *output;
};

/* The scan must have been planned. */
typedef int export_fn(struct export *, struct error *);

export_fn export_folded, export_flame_graph, export_pprof;

/* With scan->needs_one_clock its times are ts, and otherwise the wall clock's. */
export_fn export_perfetto;

/* The scan has one trace, and its frames. */
export_fn export_cut;

/* A sentence on what the export lacks, for the caller to free; or NULL. */
char *export_warning(const struct export *);
