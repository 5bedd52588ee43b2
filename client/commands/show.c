/* tracewell show */
#include "base/text.h"
#include "client/output/display.h"
#include "client/output/grid.h"
#include "client/remote/traces.h"
#include "proto/trace_id.h"

static void print_properties(json_t *trace)
{
    struct grid grid = {2};
    const char *key;
    json_t *value, *entry;
    size_t index;

    json_object_foreach (trace, key, value) {
        if (json_is_null(value) || (json_is_object(value) && !json_object_size(value)) ||
            strcmp(key, "loss") == 0 || strcmp(key, "recorder") == 0)
            continue;
        put_printable(grid_cell(&grid), span_of_string(key));
        if (strcmp(key, "start") == 0 || strcmp(key, "end") == 0)
            put_seconds(grid_cell(&grid), json_integer_value(value));
        else
            grid_add(&grid, value);
    }
    json_object_foreach (json_object_get(trace, "recorder"), key, value) {
        if (!json_is_string(value) && !json_is_integer(value)) /* the rest is for --json */
            continue;
        put_printable(grid_cell(&grid), span_of_string(key));
        grid_add(&grid, value);
    }
    json_array_foreach (json_object_get(trace, "loss"), index, entry) {
        grid_add_words(&grid, "loss");
        put_loss(grid_cell(&grid), entry);
    }
    grid_print(&grid);
}

static void print_types(json_t *types)
{
    struct grid grid = {3};
    json_t *type, *field;
    size_t index, position;

    grid_add_words(&grid, "TYPE EVENTS FIELDS");
    json_array_foreach (types, index, type) {
        grid_add(&grid, json_object_get(type, "name"));
        grid_add(&grid, json_object_get(type, "count"));
        struct buffer *fields = grid_cell(&grid);

        json_array_foreach (json_object_get(type, "fields"), position, field) {
            put_string(fields, position ? " " : "");
            put_plainly(fields, json_object_get(field, "name"));
        }
    }
    putchar('\n');
    grid_print(&grid);
}

static int show(struct api *api, struct error *err)
{
    uint64_t id = api_find_trace(api, api->arguments->operands[0], err);
    json_t *trace =
        id ? api_call(api, api_request("GET", "/v1/traces/" TRACE_ID_FORMAT, id), err) : nullptr;
    json_t *types = nullptr;
    int status = trace ? 0 : -1;

    if (trace && argument(api->arguments, "json")) {
        print_json(api->arguments, trace);
    } else if (trace) {
        print_properties(trace);
        if (json_integer_at(trace, "events") &&
            !(types = api_call(api, api_request("GET", "/v1/traces/" TRACE_ID_FORMAT "/types", id),
                               err)))
            status = -1;
    }
    if (types)
        print_types(json_object_get(types, "types"));
    json_decref(types);
    json_decref(trace);
    return status;
}

const struct command show_command = {
    .name = "show",
    .operands = "TRACE",
    .summary = "Describe a trace: where it is from, what it lacks, and its event types",
    .examples = "  tracewell show last=1\n"
                "  tracewell show 3f9c2a7be01d4c55 --json\n",
    .min_operands = 1,
    .max_operands = 1,
    .run_with_api = show,
};
