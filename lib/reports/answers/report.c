#include "reports/answers/report.h"

#include "query/request.h"
#include "reports/answers/sheet.h"

#define COMMON_OPTIONS "traces from to where limit"
#define LATENCY_OPTIONS "task by worst_up_to"

// clang-format off
static const struct report reports[] = {
    {"summary",  report_summary,  "type",           nullptr,               "Events by type, task and CPU"},
    {"cpu",      report_cpu,      "task by",        "comm",             "Time on the CPU, by task and by CPU"},
    {"wakeup",   report_wakeup,   LATENCY_OPTIONS,  "comm",             "How long runnable tasks waited, and what held the CPU"},
    {"syscalls", report_syscalls, LATENCY_OPTIONS,  "syscall",          "Count, errors and latency of system calls"},
    {"irq",      report_irq,      LATENCY_OPTIONS,  "kind,irq",         "Time in interrupt handlers and softirqs"},
    {"block",    report_block,    LATENCY_OPTIONS,  "device,operation", "I/O latency, from issue to completion"},
    {"span",     report_span,     "begin end key end_key begin_where end_where name nest " LATENCY_OPTIONS,
                                                    "name",             "The time between any two events that share a key"},
    {"flame",    report_flame,    "mode type task", nullptr,               "Stacks, on or off the CPU"},
};
// clang-format on

enum option_type { OPTION_TEXT, OPTION_BOOLEAN, OPTION_INTEGER };

static const char *const type_names[] = {"text", "boolean", "integer"};

static const struct option {
    const char *name, *help, *fallback;
    const char *other_choice; /* if set, the value must be this or the fallback */
    enum option_type type;
    bool is_required;
} options[] = {
    {"begin", "the type of event that begins a span", .is_required = true},
    {"end", "the type of event that ends it", .is_required = true},
    {"key", "the columns that the two events share", "task.tid"},
    {"end_key", "their names in the second event, if they differ"},
    {"begin_where", "a filter that an event must pass to begin a span"},
    {"end_where", "a filter that an event must pass to end one"},
    {"name", "a column of the first event that names the span"},
    {"nest", "spans of one key nest, as calls do", .type = OPTION_BOOLEAN},
    {"mode", "where tasks ran, or where they waited", "on-cpu", "off-cpu"},
    {"type", "a glob for event types"},
    {"task", "a tid, or a glob for tasks' names"},
    {"by", "what to group by, such as comm,tid, cpu, host, trace or labels.KEY"},
    {"worst_up_to", "list among the worst only pairs of at most so many nanoseconds",
     .type = OPTION_INTEGER},
};

static bool takes_option(const struct report *report, const struct option *option)
{
    size_t size = strlen(option->name);

    for (const char *at = report->options; (at = strstr(at, option->name)); at += size)
        if ((at == report->options || at[-1] == ' ') && (!at[size] || at[size] == ' '))
            return true;
    return false;
}

static const char *default_of(const struct report *report, const struct option *option)
{
    return strcmp(option->name, "by") == 0 ? report->default_keys : option->fallback;
}

const char *report_option(const struct report_run *run, const char *name)
{
    const char *value = json_string_at(run->request, name);

    if (value && *value)
        return value;
    for (const struct option *option = options; option < options + COUNT_OF(options); option++)
        if (strcmp(option->name, name) == 0)
            return default_of(run->report, option);
    return nullptr;
}

static json_t *describe_option(const struct report *report, const struct option *option)
{
    return json_pack(
        "{ss ss ss ss* so* so*}", "name", option->name, "type", type_names[option->type], "help",
        option->help, "default", default_of(report, option), "choices",
        option->other_choice ? json_pack("[ss]", option->fallback, option->other_choice) : nullptr,
        "required", option->is_required ? json_true() : nullptr);
}

json_t *reports_describe()
{
    json_t *list = json_array();

    for (const struct report *report = reports; report < reports + COUNT_OF(reports); report++) {
        json_t *taken = json_array();

        for (const struct option *option = options; option < options + COUNT_OF(options); option++)
            if (takes_option(report, option))
                json_array_append_new(taken, describe_option(report, option));
        json_array_append_new(list, json_pack("{ss ss so}", "name", report->name, "summary",
                                              report->summary, "options", taken));
    }
    return json_pack("{so}", "reports", list);
}

static int find_report(struct report_run *run, const char *name, struct error *err)
{
    struct suggestion suggestion = {name};

    for (run->report = reports; run->report < reports + COUNT_OF(reports); run->report++) {
        if (strcmp(run->report->name, name) == 0)
            return 0;
        suggestion_consider(&suggestion, run->report->name);
    }
    return fail_suggesting(err, E_NOT_FOUND, &suggestion, "there is no report");
}

static int check_option(const struct report_run *run, const struct option *option,
                        struct error *err)
{
    const json_t *given = json_object_get(run->request, option->name);
    const char *value;

    if (given && !json_is_null(given) && option->type == OPTION_BOOLEAN && !json_is_boolean(given))
        return fail(err, E_INVALID, "%s must be true or false", option->name);
    if (given && !json_is_null(given) && option->type == OPTION_INTEGER &&
        (!json_is_integer(given) || json_integer_value(given) < 0))
        return fail(err, E_INVALID, "%s must be an integer of 0 or more", option->name);
    if (option->type != OPTION_TEXT)
        return 0;
    if (request_text(run->request, option->name, &value, err))
        return -1;
    value = report_option(run, option->name);
    if (!value && option->is_required)
        return fail(err, E_INVALID, "%s needs %s: %s", run->report->name, option->name,
                    option->help);
    if (value && option->other_choice && strcmp(value, option->fallback) != 0 &&
        strcmp(value, option->other_choice) != 0)
        return fail(err, E_INVALID, "%s must be %s or %s", option->name, option->fallback,
                    option->other_choice);
    return 0;
}

static int check_options(struct report_run *run, struct error *err)
{
    char *known = string_format(COMMON_OPTIONS " %s", run->report->options);
    int status = json_check_keys(run->request, known, "option", err);

    for (size_t i = 0; i < COUNT_OF(options) && !status; i++)
        if (takes_option(run->report, &options[i]))
            status = check_option(run, &options[i], err);
    free(known);
    return status ? status : request_limit(run->request, &run->limit, err);
}

/* The tables come last, so that a reader can learn what they lack without parsing them. */
static void put_answer(struct buffer *out, const struct report_run *run)
{
    const struct scan *scan = run->scan;
    json_t *head = json_pack("{ss sO sO s{sI sI}}", "report", run->report->name, "loss", scan->loss,
                             "skipped", scan->skipped, "stats", "traces",
                             (json_int_t)scan->used_traces, "dropped", (json_int_t)run->dropped);

    put_json(out, head, run->quote_integers);
    out->size--; /* its closing brace */
    put_string(out, ",\"tables\":[");
    array_each (sheet, &run->sheets) {
        put_string(out, sheet > run->sheets.items ? "," : "");
        put_sheet(out, *sheet);
    }
    put_string(out, "]}\n");
    json_decref(head);
}

int report_answer(const char *name, json_t *request, struct store *store, struct scan *scan,
                  bool quote_integers, struct buffer *out, struct error *err)
{
    struct report_run run = {.request = request, .scan = scan, .quote_integers = quote_integers};
    struct scope scope = {};

    *scan = (struct scan){};
    if (find_report(&run, name, err))
        return -1;
    run.tasks = task_choice_of(report_option(&run, "task"));
    bool failed =
        check_options(&run, err) || request_scope(request, &run.texts.arena, &scope, err) ||
        scan_open(scan, store, &scope, err) || scan_plan(scan, err) || run.report->make(&run, err);

    if (!failed)
        put_answer(out, &run);
    array_each (sheet, &run.sheets)
        sheet_free(*sheet);
    free(run.sheets.items);
    task_choice_clear(&run.tasks);
    text_pool_clear(&run.texts);
    return failed ? -1 : 0;
}
