#include "index/outcome.h"

#include <ctype.h>
#include <inttypes.h>
#include <xxhash.h>

enum { FOLDER_MAX_BYTES = 100 };

/* A type's name comes from a capture, so only its letters and digits reach the file system. */
static char *file_name(const struct outcome *outcome, const struct schema *schema)
{
    char folder[FOLDER_MAX_BYTES + 1] = "_";

    for (size_t i = 0; i < FOLDER_MAX_BYTES && schema->type[i]; i++) {
        unsigned char c = schema->type[i];

        folder[i] = (char)(isalnum(c) ? c : c == ':' && i ? '.' : '_');
    }
    return string_format(TABLES_FOLDER "/%s/%s/%016" PRIx64 "/%s-%zu.parquet", outcome->project,
                         folder, schema_id(schema), outcome->tag,
                         json_array_size(json_object_get(outcome->document, "files")));
}

/* A trace's row groups are next to each other. */
static json_t *describe_parts(const struct outcome *outcome, const struct footer *footer,
                              json_int_t *total_rows)
{
    const struct row_group *group = footer->groups.items, *end = group + footer->groups.count;
    json_t *parts = json_array();

    while (group < end) {
        uint64_t trace = group->trace;
        const int64_t *generation = map_get(&outcome->generations, trace);
        json_int_t rows = 0, first_ts = INT64_MAX, last_ts = INT64_MIN;

        for (; group < end && group->trace == trace; group++) {
            rows += (json_int_t)group->rows;
            first_ts = MIN(first_ts, row_group_first_ts(group));
            last_ts = MAX(last_ts, row_group_last_ts(group));
        }
        *total_rows += rows;
        json_array_append_new(parts, json_pack("{sI sI sI sI sI}", "trace", (json_int_t)trace,
                                               "generation", (json_int_t)*generation, "rows", rows,
                                               "first_ts", first_ts, "last_ts", last_ts));
    }
    return parts;
}

static int store_file(void *context, struct table_file *file, struct error *err)
{
    struct outcome *outcome = context;
    char *name = file_name(outcome, file->schema);
    uint64_t checksum = XXH3_64bits(file->bytes.bytes + file->footer_offset,
                                    file->bytes.size - file->footer_offset);
    json_int_t rows = 0;
    json_t *parts = describe_parts(outcome, file->footer, &rows);
    int status = put_batch_add(&outcome->unstored, name, buffer_span(&file->bytes), err);

    json_array_append_new(
        json_object_get(outcome->document, "files"),
        json_pack("{ss so sI sI sI sI sI so}", "name", name, "schema", schema_to_json(file->schema),
                  "schema_id", (json_int_t)schema_id(file->schema), "footer_offset",
                  (json_int_t)file->footer_offset, "size", (json_int_t)file->bytes.size,
                  "footer_checksum", (json_int_t)checksum, "rows", rows, "parts", parts));
    free(name);
    return status;
}

void outcome_begin(struct outcome *outcome, const struct storage *storage, const char *project,
                   const char *tag)
{
    *outcome = (struct outcome){
        json_pack("{ss s[] s[] s[]}", "project", project, "files", "traces", "replaced"),
        table_writer_new(true, store_file, outcome),
        storage,
        project,
        tag,
        .unstored = {storage}};
}

int outcome_finish(struct outcome *outcome, struct error *err)
{
    return table_writer_finish(outcome->writer, err) ?: put_batch_flush(&outcome->unstored, err);
}

void outcome_clear(struct outcome *outcome)
{
    put_batch_clear(&outcome->unstored);
    table_writer_free(outcome->writer);
    json_decref(outcome->document);
    map_clear(&outcome->generations, nullptr);
    arena_clear(&outcome->memory);
}

void outcome_note_generation(struct outcome *outcome, const struct trace *trace)
{
    int64_t *generation = arena_allocate(&outcome->memory, sizeof *generation);

    *generation = trace->generation;
    map_put(&outcome->generations, trace->id, generation);
}
