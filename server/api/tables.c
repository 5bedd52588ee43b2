/* GET /v1/tables: one snapshot of the table files, for outside engines to read in place. */
#include <inttypes.h>

#include "base/clock.h"
#include "query/describe.h"
#include "query/selector.h"
#include "server/api/call.h"

struct listed_part {
    const struct trace *trace;
    const struct part *part;
};

struct listed_parts {
    struct listed_part *items;
    size_t count, capacity;
};

static int compare_by_type_and_file(const void *a, const void *b)
{
    const struct listed_part *one = a, *other = b;
    const struct table_source *left = one->part->source, *right = other->part->source;

    return strcmp(left->schema->type, right->schema->type)
               ?: COMPARE(left->file.id, right->file.id)
                  ?: COMPARE(one->trace->id, other->trace->id);
}

static json_t *describe_schema(const struct schema *schema)
{
    json_t *columns = json_object();

    array_each (column, &schema->columns)
        json_object_set_new(columns, column->path, describe_kind(column));
    return json_pack("{sb so}", "untimed", schema->is_untimed, "columns", columns);
}

/* Takes the parts that one file has. A stale file has other rows too, which must not be read. */
static json_t *describe_file(const struct listed_part *first, const struct listed_part *end,
                             const char *schema_id)
{
    const struct table_source *source = first->part->source;
    json_t *only = source->file.is_stale ? json_array() : nullptr;
    json_int_t rows = 0;

    for (const struct listed_part *each = first; each < end; each++) {
        const struct trace *trace = each->trace;

        rows += (json_int_t)each->part->rows;
        if (only)
            json_array_append_new(
                only, json_pack("{so so*}", "trace", json_trace_id(trace->id), "from",
                                trace->has_expired ? json_integer(trace->kept_from_ts) : nullptr));
    }
    return json_pack("{ss ss ss sI sI so*}", "type", source->schema->type, "schema", schema_id,
                     "path", source->file.name, "rows", rows, "bytes",
                     (json_int_t)source->file.size, "only", only);
}

static void add_files(json_t *answer, struct listed_parts *parts)
{
    json_t *schemas = json_object_get(answer, "schemas");

    array_sort(parts, compare_by_type_and_file);
    for (size_t first = 0, end = 0; first < parts->count; first = end) {
        const struct table_source *source = parts->items[first].part->source;
        char *schema_id = string_format("%016" PRIx64, source->file.schema);

        while (end < parts->count && parts->items[end].part->source == source)
            end++;
        json_array_append_new(json_object_get(answer, "files"),
                              describe_file(parts->items + first, parts->items + end, schema_id));
        if (!json_object_get(schemas, schema_id))
            json_object_set_new(schemas, schema_id, describe_schema(source->schema));
        free(schema_id);
    }
}

static json_t *describe_for_engines(const struct trace_view *view)
{
    json_t *trace = describe_trace(view);
    int64_t offset = view_wall_offset(view);

    json_object_del(trace, "recorder"); /* a fleet's would be most of the answer */
    json_object_set_new(trace, "wall_offset",
                        offset == TIME_UNKNOWN ? json_null() : json_integer(offset));
    return trace;
}

static json_t *describe_tables(const struct snapshot *snapshot, const char *root,
                               const char *type_pattern)
{
    json_t *traces = json_array(), *incomplete = json_array(), *skipped = json_array();
    json_t *answer =
        json_pack("{so s[] s{} so so so}", "root", json_text(span_of_string(root)), "files",
                  "schemas", "traces", traces, "incomplete_traces", incomplete, "skipped", skipped);
    struct listed_parts parts = {};

    array_each (view, &snapshot->views) {
        if (view->trace->state < TRACE_READY)
            json_array_append_new(incomplete, json_trace_id(view->trace->id));
        if (!view->is_usable) {
            json_array_append_new(skipped, describe_skipped(view));
            continue;
        }
        json_array_append_new(traces, describe_for_engines(view));
        array_each (part, &view->parts)
            if (!type_pattern || type_matches(type_pattern, part->source->schema))
                *array_push(&parts) = (struct listed_part){view->trace, part};
    }
    add_files(answer, &parts);
    free(parts.items);
    return answer;
}

int list_tables(struct call *call, struct error *err)
{
    struct snapshot_request request = {call_parameter(call, "select") ?: "", SNAPSHOT_TABLES};
    char *root = storage_location(&call->store->storage);
    struct snapshot snapshot;
    int status = snapshot_open(&snapshot, call->store, request, err);

    if (!status)
        call_reply(call, describe_tables(&snapshot, root, call_parameter(call, "type")));
    snapshot_close(&snapshot);
    free(root);
    return status;
}
