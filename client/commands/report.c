/* tracewell report */
#include "client/answer.h"
#include "client/display.h"
#include "client/grid.h"
#include "client/reports/question.h"
#include "client/reports/tables.h"

enum { ROWS_FOR_PEOPLE = 20 };

static int list_reports(struct api *api, struct error *err)
{
    json_t *answer = api_call(api, api_request("GET", "/v1/reports"), err), *report;
    struct grid grid = {2};
    size_t index;

    if (!answer)
        return -1;
    if (argument(api->arguments, "json")) {
        print_json(api->arguments, answer);
    } else {
        grid_add_words(&grid, "REPORT TELLS");
        json_array_foreach (json_object_get(answer, "reports"), index, report) {
            grid_add(&grid, json_object_get(report, "name"));
            grid_add(&grid, json_object_get(report, "summary"));
        }
        grid_print(&grid);
    }
    json_decref(answer);
    return 0;
}

static void print_tables(const json_t *answer)
{
    size_t index;
    json_t *table;

    json_array_foreach (json_object_get(answer, "tables"), index, table) {
        if (!json_array_size(json_object_get(table, "rows")))
            continue;
        fputs(index ? "\n" : "", stdout);
        print_table(table);
    }
}

static int save_flame(const json_t *answer, const char *path, struct error *err)
{
    bool has_gaps = json_array_size(json_object_get(answer, "loss")) ||
                    json_array_size(json_object_get(answer, "skipped"));
    struct flame_caption caption = {json_string_value(total_cell(answer, "event")),
                                    json_string_value(total_cell(answer, "unit")),
                                    has_gaps ? "Some events or traces are missing" : NULL};
    struct flame flame = {0};
    struct buffer svg = {0};

    flame_add_answer(&flame, answer, FLAME_SHOWN, 1);
    put_flame_svg(&svg, &flame, caption);
    int status = save_output(path, buffer_span(&svg), err);

    buffer_free(&svg);
    flame_clear(&flame);
    return status;
}

static int show(const struct arguments *arguments, const json_t *answer, struct error *err)
{
    int64_t dropped = json_integer_at(json_object_get(answer, "stats"), "dropped");
    const char *svg = argument(arguments, "svg");

    if (svg && save_flame(answer, svg, err))
        return -1;
    if (argument(arguments, "json"))
        print_json(arguments, answer);
    else if (!svg)
        print_tables(answer);
    if (dropped)
        notice("warning: %" PRId64 " pairs of events straddle missing events, and were left out",
               dropped);
    return answer_warn_of_gaps(answer, err);
}

static int check_operands(const struct arguments *arguments, struct error *err)
{
    const char *name = arguments->operands[0];

    if (arguments->operand_count < 2)
        return fail(err, E_INVALID,
                    "give a report's name and then the traces, as in: report wakeup last=1");
    if (argument(arguments, "svg") && (strcmp(name, "flame") != 0 || argument(arguments, "limit")))
        return fail(err, E_INVALID, "--svg is for the flame report, and draws all its stacks");
    return 0;
}

static int run(struct api *api, struct error *err)
{
    const struct arguments *arguments = api->arguments;

    if (!arguments->operand_count)
        return list_reports(api, err);
    json_t *question = report_question(arguments), *answer = NULL;

    if (!argument(arguments, "json") && !argument(arguments, "svg"))
        json_object_set_new(question, "limit", json_integer(ROWS_FOR_PEOPLE));
    if (!check_operands(arguments, err) && !question_add_flags(question, arguments, err)) {
        question_set_traces(question, arguments->operands[1]);
        answer = report_ask(api, arguments->operands[0], question, err);
    }
    int status = answer ? show(arguments, answer, err) : -1;

    json_decref(answer);
    json_decref(question);
    return status;
}

const struct command report_command = {
    .name = "report",
    .operands = "[NAME TRACES]",
    .summary = "Show where time went: on the CPU, waiting, in syscalls, interrupts or I/O",
    .details = "With no operands, it lists the reports.\n",
    .examples =
        "  tracewell report wakeup 'host=web-*' --from -15m --by host\n"
        "  tracewell report syscalls last=1 --task 'nginx*' -w 'ret < 0'\n"
        "  tracewell report flame last=1 --mode off-cpu --svg waits.svg\n"
        "  tracewell report span last=1 --begin hrtimer_start --end hrtimer_cancel --key hrtimer\n",
    .flags =
        (const struct flag[]){REPORT_FLAGS,
                              {"limit", 'n', "N",
                               "at most this many rows in a table; default 20, or all with --json"},
                              {"svg", 0, "FILE", "flame: draw a flame graph; - is standard output"},
                              {0}},
    .max_operands = 2,
    .run_with_api = run,
};
