/* tracewell query */
#include "base/file.h"
#include "client/reports/answer.h"

/* Splits at the commas that are outside parentheses. */
static void add_items(json_t *query, const char *key, const char *list)
{
    if (!json_object_get(query, key))
        json_object_set_new(query, key, json_array());
    for (const char *start = list, *next = list; next == list || next[-1]; next++) {
        if (*next == '(')
            next = strchrnul(next, ')');
        if (*next && *next != ',')
            continue;
        start += strspn(start, " ");
        json_array_append_new(json_object_get(query, key), json_text(span_of(start, next - start)));
        start = next + 1;
    }
}

static void add_lists(json_t *query, const struct arguments *arguments)
{
    static const struct {
        const char *flag, *key;
    } lists[] = {{"select", "select"}, {"group-by", "group_by"}, {"order-by", "order_by"}};

    array_each (flag, &arguments->flags)
        for (size_t i = 0; i < COUNT_OF(lists); i++)
            if (strcmp(lists[i].flag, flag->name) == 0)
                add_items(query, lists[i].key, flag->value);
}

static json_t *read_query(const char *path, struct error *err)
{
    struct buffer text = {};
    json_t *query = file_read(strcmp(path, "-") == 0 ? "/dev/stdin" : path, &text, err)
                        ? nullptr
                        : json_parse_object(buffer_span(&text), path, err);

    buffer_free(&text);
    return query;
}

static json_t *build_query(const struct arguments *arguments, struct error *err)
{
    const char *path = argument(arguments, "file"), *operand = arguments->operands[0];
    bool is_inline = operand && *operand == '{';
    json_t *query = is_inline ? json_parse_object(span_of_string(operand), "the query", err)
                    : path    ? read_query(path, err)
                              : json_object();

    if (query && operand && !is_inline)
        question_set_traces(query, operand);
    if (query)
        add_lists(query, arguments);
    return query;
}

static int ask(struct api *api, struct error *err)
{
    json_t *query = build_query(api->arguments, err);

    return query ? answer_ask(api, "/v1/query", query, err) : -1;
}

const struct command query_command = {
    .name = "query",
    .operands = "[TRACES]",
    .summary = "Count, sum and rank the events of one trace or many",
    .details =
        "Functions: count, count_distinct, sum, min, max, avg, median, p0 to p100, histogram.\n",
    .examples =
        "  tracewell query last=1 -g type,task.comm -o '-count()' -n 10\n"
        "  tracewell query service=db -t kmem:kmalloc -s 'p99(bytes_req),histogram(bytes_req)'\n"
        "  tracewell query 'host=web-*' --from -15m -g 'host,bucket(time,1s)' --json\n",
    .flags =
        (const struct flag[]){
            SCOPE_FLAGS,
            {"group-by", 'g', "COLUMNS", "a row for each combination of these", true},
            {"select", 's', "FUNCTIONS", "what to compute; default count()", true},
            {"order-by", 'o', "COLUMNS", "sort by these; -COLUMN descends", true},
            {"limit", 'n', "N", "at most this many rows"},
            {"file", 0, "FILE", "start from this JSON query; - is standard input"},
            {}},
    .max_operands = 1,
    .run_with_api = ask,
};
