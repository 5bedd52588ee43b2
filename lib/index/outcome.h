/*
 * What a job that writes tables hands to catalog_publish():
 *
 *   {"project",
 *    "files": [{"name", "schema", "schema_id", "footer_offset", "size", "footer_checksum", "rows",
 *               "parts": [{"trace", "generation", "rows", "first_ts", "last_ts"}]}],
 *    "traces": [{"trace", "generation", "summary", "checkpoint", "symbol_uses", "spent",
 *                "is_done"}],
 *    "replaced": [FILE ID]}
 */
#pragma once

#include "store/store.h"
#include "store/transfers.h"
#include "table/writer.h"

struct outcome {
    json_t *document;
    struct table_writer *writer; /* stores each file and adds it to the document */
    const struct storage *storage;
    const char *project, *tag;
    struct map generations;
    struct arena memory;
    struct put_batch unstored;
};

/* Files are named "tables/PROJECT/TYPE/SCHEMA/TAG-N.parquet". */
void outcome_begin(struct outcome *, const struct storage *, const char *project, const char *tag);
void outcome_clear(struct outcome *);

/* Ends the writer's files. Only after this are all those in the document stored. */
int outcome_finish(struct outcome *, struct error *);

/* Must precede the trace's rows. */
void outcome_note_generation(struct outcome *, const struct trace *);
