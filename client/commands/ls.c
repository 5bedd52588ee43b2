/* tracewell ls */
#include "base/clock.h"
#include "client/output/display.h"
#include "client/output/grid.h"
#include "client/remote/traces.h"

static void add_row(struct grid *grid, const json_t *trace)
{
    static const char *const first_keys[] = {"id", "name", "host"};
    const char *created = json_string_at(trace, "created");

    for (size_t i = 0; i < COUNT_OF(first_keys); i++)
        grid_add(grid, json_object_get(trace, first_keys[i]));
    struct buffer *state = grid_cell(grid);

    put_plainly(state, json_object_get(trace, "state"));
    put_string(state, json_array_size(json_object_get(trace, "loss")) ? ", with loss" : "");
    grid_add(grid, json_object_get(trace, "events"));
    put_duration(grid_cell(grid), time_add(json_integer_at(trace, "end"),
                                           -MAX(json_integer_at(trace, "start"), -INT64_MAX)));
    struct buffer *when = grid_cell(grid);
    int64_t created_ns;
    struct tm local;

    if (created && parse_rfc3339(created, &created_ns))
        when->size = strftime((char *)buffer_reserve(when, 32), 32, "%F %R",
                              localtime_r(&(time_t){created_ns / NS_PER_S}, &local));
    grid_add(grid, json_object_get(trace, "labels"));
}

static int list(struct api *api, struct error *err)
{
    const struct arguments *arguments = api->arguments;
    const char *limit_text = argument(arguments, "limit");
    int64_t limit = INT32_MAX;

    if (limit_text && (!parse_integer(limit_text, &limit) || limit < 1))
        return fail(err, E_INVALID, "--limit takes a positive number");
    json_t *traces = api_list_traces(api, arguments->operand_count ? arguments->operands[0] : "",
                                     limit, err),
           *trace;
    struct grid grid = {8};
    size_t index;

    if (!traces)
        return -1;
    if (!argument(arguments, "json"))
        grid_add_words(&grid, "ID NAME HOST STATE EVENTS LENGTH CREATED LABELS");
    json_array_foreach (traces, index, trace) {
        if (argument(arguments, "json"))
            print_json(arguments, trace);
        else
            add_row(&grid, trace);
    }
    grid_print(&grid);
    json_decref(traces);
    return 0;
}

const struct command ls_command = {
    .name = "ls",
    .operands = "[SELECTOR]",
    .summary = "List traces, newest first",
    .examples = "  tracewell ls\n"
                "  tracewell ls 'service=db,host=web-*,age<1h'\n"
                "  tracewell ls state=live --json\n",
    .flags = (const struct flag[]){{"limit", 'n', "N", "at most this many"}, {}},
    .max_operands = 1,
    .run_with_api = list,
};
