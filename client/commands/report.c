/* tracewell report */
#include "client/output/display.h"
#include "client/output/grid.h"
#include "client/reports/answer.h"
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
                                    has_gaps ? "Some events or traces are missing" : nullptr};
    struct flame flame = {};
    struct buffer svg = {};

    flame_add_answer(&flame, answer, FLAME_SHOWN, 1);
    put_flame_svg(&svg, &flame, caption);
    int status = save_output(path, buffer_span(&svg), err);

    buffer_free(&svg);
    flame_clear(&flame);
    return status;
}

/* With --json the answer passes through untouched. */
static int show(const struct arguments *arguments, struct buffer *text, struct error *err)
{
    bool is_raw = argument(arguments, "json");
    const char *svg = argument(arguments, "svg");

    if (is_raw && api_write_to_file(stdout, buffer_span(text), err))
        return -1;
    json_t *answer = report_parse(text, !is_raw, err);
    int64_t dropped = integer_of(json_object_get(json_object_get(answer, "stats"), "dropped"));
    bool failed = !answer || (svg && save_flame(answer, svg, err));

    if (!failed && !svg)
        print_tables(answer);
    if (dropped)
        notice("warning: %" PRId64 " pairs of events straddle missing events, and were left out",
               dropped);
    failed = failed || answer_warn_of_gaps(answer, err);
    json_decref(answer);
    return failed ? -1 : 0;
}

static int check_operands(const struct arguments *arguments, struct error *err)
{
    const char *name = arguments->operands[0];

    if (arguments->operand_count < 2)
        return fail(err, E_INVALID,
                    "give a report's name and then the traces, as in: report wakeup last=1");
    if (argument(arguments, "svg") &&
        (strcmp(name, "flame") != 0 || argument(arguments, "limit") || argument(arguments, "json")))
        return fail(err, E_INVALID, "--svg is for the flame report, without --limit or --json");
    return 0;
}

static int run(struct api *api, struct error *err)
{
    const struct arguments *arguments = api->arguments;

    if (!arguments->operand_count)
        return list_reports(api, err);
    if (check_operands(arguments, err))
        return -1;
    const char *integers = argument(arguments, "json") ? argument(arguments, "int64") : nullptr;
    json_t *question = report_question(arguments);
    struct buffer text = {};

    question_set_traces(question, arguments->operands[1]);
    if (!argument(arguments, "json") && !argument(arguments, "svg"))
        json_object_set_new(question, "limit", json_integer(ROWS_FOR_PEOPLE));
    bool failed = question_add_flags(question, arguments, err) ||
                  report_fetch(api, arguments->operands[0], question, integers, &text, err) ||
                  show(arguments, &text, err);

    buffer_free(&text);
    json_decref(question);
    return failed ? -1 : 0;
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
                              {}},
    .max_operands = 2,
    .run_with_api = run,
};
