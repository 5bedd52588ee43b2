/* Merging table files. */
#include "index/index.h"
#include "index/table_reader.h"

struct merge {
    struct table_reader reader;
    struct outcome *outcome;
    struct table *table;
    int64_t *from_ts; /* for each part: its rows before this have expired */
};

static int copy_row_group(struct merge *merge, const struct table_source *source,
                          const struct row_group *group, int64_t from_ts, struct error *err)
{
    const struct schema *schema = source->schema;
    struct vector *vectors = allocate(schema->columns.count, sizeof *vectors);
    struct vector_memory memory = {};
    int status = 0;

    for (size_t i = 0; i < schema->columns.count && !status; i++)
        status = table_read_column(&merge->reader, source, group, i, &memory, &vectors[i], err);
    for (size_t row = 0; row < group->rows && !status; row++) {
        if ((int64_t)vectors[COLUMN_TS].cells[vectors[COLUMN_TS].codes[row]] < from_ts)
            continue;
        uint64_t *cells = table_append(merge->table);

        for (size_t i = 0; i < schema->columns.count; i++) {
            cells[i] = vectors[i].cells[vectors[i].codes[row]];
            if (column_holds_pointers(&schema->columns.items[i]) && cells[i] != CELL_NULL)
                cells[i] =
                    cell_of_text(text_intern(merge->table->texts, text_span(cell_text(cells[i]))));
        }
    }
    vector_memory_clear(&memory);
    free(vectors);
    return status;
}

static int copy_part(struct merge *merge, const struct stored_part *part, int64_t from_ts,
                     struct error *err)
{
    struct table_source *source = map_get(&merge->reader.stored_sources, part->file.id);

    if (!source)
        return fail(err, E_INTERNAL, "%s has no schema", part->file.name);
    if (table_read_footer(&merge->reader, source, err))
        return -1;
    if (!merge->table)
        merge->table = table_writer_table(merge->outcome->writer, schema_copy(source->schema));
    array_each (group, &source->footer.groups)
        if (group->trace == part->trace && copy_row_group(merge, source, group, from_ts, err))
            return -1;
    return 0;
}

static int compare_parts(const void *a, const void *b)
{
    const struct stored_part *left = a, *right = b;

    return left->trace != right->trace ? COMPARE(left->trace, right->trace)
                                       : COMPARE(left->first_ts, right->first_ts);
}

static int list_parts(struct merge *merge, json_t *file_ids, struct stored_parts *parts,
                      struct error *err)
{
    struct catalog *catalog = merge->reader.store->catalog;
    size_t index;
    json_t *id;

    catalog_begin(catalog, TO_READ);
    json_array_foreach (file_ids, index, id)
        catalog_parts_of_file(catalog, json_integer_value(id), parts);
    array_sort(parts, compare_parts);
    merge->from_ts = allocate(parts->count, sizeof *merge->from_ts);
    array_each (part, parts) {
        struct trace trace;

        catalog_get_trace(catalog, part->trace, &trace);
        trace.id = part->trace;
        merge->from_ts[part - parts->items] = trace.has_expired ? trace.kept_from_ts : INT64_MIN;
        outcome_note_generation(merge->outcome, &trace);
        table_reader_stored(&merge->reader, &part->file);
        trace_clear(&trace);
    }
    return catalog_end(catalog, err);
}

int merge_files(struct store *store, json_t *file_ids, struct outcome *outcome,
                int64_t *damaged_file, struct error *err)
{
    struct merge merge = {.reader = {store}, .outcome = outcome};
    struct stored_parts parts = {};
    int status = list_parts(&merge, file_ids, &parts, err);

    for (size_t i = 0; i < parts.count && !status; i++) {
        if (!i || parts.items[i].trace != parts.items[i - 1].trace)
            table_writer_begin_trace(outcome->writer, parts.items[i].trace);
        status = copy_part(&merge, &parts.items[i], merge.from_ts[i], err);
    }
    json_object_set(outcome->document, "replaced", file_ids);
    *damaged_file = merge.reader.damaged_file;
    stored_parts_clear(&parts);
    free(merge.from_ts);
    table_reader_clear(&merge.reader);
    return status ? status : outcome_finish(outcome, err);
}
