/* The jobs that write tables. Each fills an outcome, and changes nothing that readers see. */
#pragma once

#include "index/outcome.h"

/* Decodes what is new in the listed traces. Before each, it tells how many bytes that one has. */
int index_traces(struct store *, json_t *trace_ids, void (*announce)(uint64_t size_bytes),
                 struct outcome *, struct error *);

/* Rewrites files of one schema without deleted or expired rows, and in fewer row groups. */
int merge_files(struct store *, json_t *file_ids, struct outcome *, int64_t *damaged_file,
                struct error *);
