#include "query/describe.h"

#include "base/clock.h"
#include "proto/trace_id.h"
#include "query/selector.h"

json_t *json_trace_id(uint64_t id)
{
    return json_sprintf(TRACE_ID_FORMAT, id);
}

static void add_extent(json_t *object, const struct trace_view *view)
{
    int64_t first = INT64_MAX, last = INT64_MIN, offset = view_wall_offset(view);
    json_int_t events = 0;

    array_each (part, &view->parts) {
        if (part->is_side_band)
            continue;
        events += (json_int_t)part->rows;
        first = MIN(first, part->first_ts);
        last = MAX(last, part->last_ts);
    }
    json_object_set_new(object, "events", json_integer(events));
    json_object_set_new(object, "start", events ? json_integer(first) : json_null());
    json_object_set_new(object, "end", events ? json_integer(last) : json_null());
    if (events && offset != TIME_UNKNOWN) {
        json_object_set_new(object, "start_time", json_time(time_add(first, offset)));
        json_object_set_new(object, "end_time", json_time(time_add(last, offset)));
    }
}

json_t *describe_trace(const struct trace_view *view)
{
    const struct trace *trace = view->trace;
    json_t *labels = json_object_get(trace->description, "labels");
    json_t *recorder = json_object_get(trace->summary, "recorder");
    json_t *object =
        json_pack("{so ss? so ss? ss? ss ss* so sb ss? sO? ss?}", "id", json_trace_id(trace->id),
                  "name", json_string_at(trace->description, "name"), "labels",
                  labels ? json_incref(labels) : json_object(), "host", trace_host(trace), "format",
                  json_string_at(trace->summary, "format"), "state", trace_state_name(trace->state),
                  "error", json_string_at(trace->error, "message"), "created",
                  json_time(json_integer_at(trace->description, "created_ns")), "pinned",
                  trace->is_pinned, "byte_order", json_string_at(trace->summary, "byte_order"),
                  "word_size", json_object_get(trace->summary, "word_size"), "clock",
                  json_string_at(trace->summary, "clock"));

    add_extent(object, view);
    json_object_set(object, "clock_error_ns", json_object_get(trace->summary, "clock_error_ns"));
    json_object_set(object, "loss", view->loss);
    json_object_set_new(object, "recorder", recorder ? json_incref(recorder) : json_object());
    return object;
}

json_t *describe_skipped(const struct trace_view *view)
{
    return json_pack("{so so}", "trace", json_trace_id(view->trace->id), "reason",
                     json_text(span_of_string(view->why_not.message)));
}

json_t *describe_kind(const struct column *column)
{
    return json_sprintf("%s%s", cell_kind_name(column->kind), column->list ? "[]" : "");
}

/* A type may have several schemas. This lists each column of any of them once. */
static void add_columns(json_t *type, const struct schema *schema)
{
    static const char payload[] = "fields.";
    json_t *columns = json_object_get(type, "columns");

    for (size_t i = ORDER_COLUMN_COUNT; i < schema->columns.count; i++) {
        const struct column *column = &schema->columns.items[i];
        json_t *kind = describe_kind(column);

        if (!json_object_get(columns, column->path) &&
            strncmp(column->path, payload, strlen(payload)) == 0)
            json_array_append_new(
                json_object_get(type, "fields"),
                json_pack("{ss sO}", "name", column->path + strlen(payload), "type", kind));
        json_object_set_new(columns, column->path, kind);
    }
}

static int compare_types(const void *a, const void *b)
{
    return strcmp(((const struct part *)a)->source->schema->type,
                  ((const struct part *)b)->source->schema->type);
}

json_t *describe_types(const struct trace_view *view, const char *pattern)
{
    json_t *types = json_array(), *type = nullptr;

    array_sort(&view->parts, compare_types);
    array_each (part, &view->parts) {
        const struct schema *schema = part->source->schema;

        if (!type_matches(pattern, schema))
            continue;
        if (!type || strcmp(json_string_at(type, "name"), schema->type) != 0) {
            type = json_pack("{ss si s[] s{} ss}", "name", schema->type, "count", 0, "fields",
                             "columns", "format", schema->definition);
            json_array_append_new(types, type);
        }
        json_integer_set(json_object_get(type, "count"),
                         json_integer_at(type, "count") + (json_int_t)part->rows);
        add_columns(type, schema);
    }
    return types;
}
