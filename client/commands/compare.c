/* tracewell compare */
#include "base/clock.h"
#include "client/compare/render.h"
#include "client/output/display.h"
#include "client/reports/question.h"
#include "client/reports/tables.h"

enum { EXIT_GATE_FAILED = 4, EXIT_INCONCLUSIVE = 5, DEFAULT_ROWS = 3 };

struct plan {
    struct checks checks;
    json_t *options;
    double max_loss;
    int64_t rows;
};

static int parse_numbers(struct plan *plan, const struct arguments *arguments, struct error *err)
{
    const char *loss = argument(arguments, "max-loss"), *rows = argument(arguments, "limit");
    char *unit = nullptr;

    plan->max_loss = loss ? strtod(loss, &unit) / 100 : 0;
    if (loss &&
        (unit == loss || strcmp(unit, "%") != 0 || !(plan->max_loss >= 0 && plan->max_loss <= 1)))
        return fail(err, E_INVALID, "--max-loss takes a percentage, such as 0.5%%");
    if (rows && (!parse_integer(rows, &plan->rows) || plan->rows < 0))
        return fail(err, E_INVALID, "--limit takes a number");
    return 0;
}

static int parse_plan(struct plan *plan, const struct arguments *arguments, struct error *err)
{
    *plan = (struct plan){.options = report_question(arguments), .rows = DEFAULT_ROWS};
    array_each (flag, &arguments->flags)
        if ((strcmp(flag->name, "check") == 0 && checks_parse(&plan->checks, flag->value, err)) ||
            (strcmp(flag->name, "checks") == 0 && checks_read(&plan->checks, flag->value, err)))
            return -1;
    if (argument(arguments, "junit") && !plan->checks.count)
        return fail(err, E_INVALID, "--junit needs a check");
    return parse_numbers(plan, arguments, err);
}

/* Whether a report takes all the options that were given, and needs no others. */
static bool suits_options(const json_t *report, json_t *given)
{
    const json_t *options = json_object_get(report, "options");
    size_t taken = !!json_object_get(given, "where") + !!json_object_get(given, "from") +
                   !!json_object_get(given, "to");
    size_t index;
    json_t *option;

    json_array_foreach (options, index, option) {
        bool is_given = json_object_get(given, json_string_at(option, "name"));

        if (!is_given && json_object_get(option, "required"))
            return false;
        taken += is_given;
    }
    return taken == json_object_size(given);
}

static int ask_all_reports(struct runs *runs, json_t *options, struct error *err)
{
    json_t *list = api_call(runs->api, api_request("GET", "/v1/reports"), err), *report;
    int status = list ? 0 : -1;
    size_t index;

    json_array_foreach (json_object_get(list, "reports"), index, report)
        if (!status && json_string_at(report, "name") && suits_options(report, options) &&
            !runs_inquire(runs, json_string_at(report, "name"), json_copy(options), err))
            status = -1;
    json_decref(list);
    if (!status && !runs->inquiries.count)
        return fail(err, E_INVALID, "no report takes just these options");
    return status;
}

/* The reports that were named or checked; or if there are none, all that suit the options. */
static int ask_reports(struct runs *runs, json_t *options, struct error *err)
{
    array_each (flag, &runs->api->arguments->flags)
        if (strcmp(flag->name, "report") == 0 &&
            !runs_inquire(runs, flag->value, json_copy(options), err))
            return -1;
    return runs->inquiries.count ? 0 : ask_all_reports(runs, options, err);
}

static int compare(struct comparison *comparison, const struct plan *plan, struct error *err)
{
    struct runs *runs = &comparison->runs;

    if (comparison_judge(comparison, &plan->checks, plan->options, err) ||
        ask_reports(runs, plan->options, err) ||
        (argument(runs->api->arguments, "svg") &&
         !(comparison->stacks = runs_inquire(runs, "flame", json_copy(plan->options), err))))
        return -1;
    array_each (inquiry, &runs->inquiries)
        if (comparison_add_differences(comparison, *inquiry, plan->rows, err))
            return -1;
    comparison_add_notes(comparison);
    for (size_t i = 0; i < json_array_size(comparison->notes); i++)
        notice("warning: %s", json_string_value(json_array_get(comparison->notes, i)));
    if (!comparison->checks.count && !comparison->differences.count)
        return fail(err, E_NOT_FOUND, "the two sides have no runs that can be compared");
    return 0;
}

/* Returns how many of them went to standard output, or -1. */
static int save_documents(const struct comparison *comparison, struct error *err)
{
    static const struct document {
        const char *flag;
        void (*put)(struct buffer *, const struct comparison *);
    } documents[] = {
        {"markdown", put_comparison_markdown},
        {"junit", put_comparison_junit},
        {"svg", put_comparison_flame},
    };
    int printed = 0;

    for (size_t i = 0; i < COUNT_OF(documents) && printed >= 0; i++) {
        const char *path = argument(comparison->runs.api->arguments, documents[i].flag);
        struct buffer text = {};

        if (!path)
            continue;
        documents[i].put(&text, comparison);
        printed =
            save_output(path, buffer_span(&text), err) ? -1 : printed + (strcmp(path, "-") == 0);
        buffer_free(&text);
    }
    return printed;
}

static int show(const struct comparison *comparison, struct error *err)
{
    const struct arguments *arguments = comparison->runs.api->arguments;
    int printed = save_documents(comparison, err);

    if (printed < 0)
        return -1;
    if (argument(arguments, "json")) {
        json_t *document = comparison_to_json(comparison);

        print_json(arguments, document);
        json_decref(document);
    } else if (!printed) {
        print_comparison(comparison);
    }
    if (comparison->verdict == VERDICT_FAIL)
        return EXIT_GATE_FAILED;
    return comparison->verdict == VERDICT_INCONCLUSIVE ? EXIT_INCONCLUSIVE : EXIT_SUCCESS;
}

static int run(struct api *api, struct error *err)
{
    char *const *operands = api->arguments->operands;
    struct comparison comparison = {{operands[0], operands[1]}, .notes = json_array()};
    struct plan plan;
    bool failed = parse_plan(&plan, api->arguments, err) ||
                  runs_open(&comparison.runs, api, operands[0], operands[1], plan.max_loss, err) ||
                  compare(&comparison, &plan, err);
    int status = failed ? -1 : show(&comparison, err);

    comparison_clear(&comparison);
    checks_clear(&plan.checks);
    json_decref(plan.options);
    return status;
}

const struct command compare_command = {
    .name = "compare",
    .operands = "BASE NEW",
    .summary = "Show how two sets of runs differ, or gate a change on that",
    .details = "Each trace is a run. With checks it exits with 0 if they pass, 4 if one fails,\n"
               "and 5 if the runs are too lossy, noisy or few to tell.\n",
    .examples =
        "  tracewell compare kernel=6.1 kernel=6.6 --svg difference.svg\n"
        "  tracewell compare branch=main,last=10 commit=3f9c2a7 --check 'wakeup.p99 < +10%'\n"
        "  tracewell compare side=base side=new --checks gate.txt --junit gate.xml\n",
    .flags =
        (const struct flag[]){
            {"check", 'c', "CHECK", "a limit, as in 'syscalls[read].count < +5% task=nginx'", true},
            {"checks", 0, "FILE", "a file with a check on each line", true},
            {"max-loss", 0, "PERCENT",
             "use runs that lost up to this share of their events; default 0%"},
            {"report", 'r', "NAME", "show this report's differences; default those checked, or all",
             true},
            {"limit", 'n', "N", "show this many of a report's rows; default 3"},
            {"markdown", 0, "FILE", "write a summary in Markdown; - is standard output"},
            {"junit", 0, "FILE", "write the checks as JUnit XML"},
            {"svg", 0, "FILE", "draw a differential flame graph"},
            REPORT_FLAGS,
            {}},
    .min_operands = 2,
    .max_operands = 2,
    .run_with_api = run,
};
