/* tracewell query */
#include "base/clock.h"
#include "base/file.h"
#include "client/api.h"
#include "client/display.h"
#include "client/grid.h"

enum { BAR_WIDTH = 40 };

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

static int add_flag(json_t *query, const struct argument *flag, struct error *err)
{
    static const struct {
        const char *flag, *key;
        bool is_list;
    } members[] = {
        {"type", "type"},
        {"where", "where"},
        {"from", "from"},
        {"to", "to"},
        {"select", "select", true},
        {"group-by", "group_by", true},
        {"order-by", "order_by", true},
    };
    int64_t limit;

    for (size_t i = 0; i < COUNT_OF(members); i++) {
        if (strcmp(members[i].flag, flag->name) == 0 && members[i].is_list)
            add_items(query, members[i].key, flag->value);
        else if (strcmp(members[i].flag, flag->name) == 0)
            json_object_set_new(query, members[i].key, json_text(span_of_string(flag->value)));
    }
    if (strcmp(flag->name, "limit") != 0)
        return 0;
    if (!parse_integer(flag->value, &limit))
        return fail(err, E_INVALID, "--limit takes a number");
    return json_object_set_new(query, "limit", json_integer(limit));
}

static json_t *read_query(const char *path, struct error *err)
{
    struct buffer text = {0};
    json_t *query = file_read(strcmp(path, "-") == 0 ? "/dev/stdin" : path, &text, err)
                        ? NULL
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

    if (query && operand && !is_inline) {
        char *selector = api_selector(operand);

        json_object_set_new(query, "traces", json_text(span_of_string(selector)));
        free(selector);
    }
    array_each (flag, &arguments->flags) {
        if (query && add_flag(query, flag, err)) {
            json_decref(query);
            return NULL;
        }
    }
    return query;
}

static bool is_histogram(const json_t *cell)
{
    return json_object_get(json_array_get(cell, 0), "count");
}

static void print_histogram(const json_t *title, const json_t *row, const json_t *ranges)
{
    struct buffer heading = {0};
    struct grid grid = {4};
    int64_t most = 1;
    json_t *item;
    size_t index;

    put_plainly(&heading, title);
    json_array_foreach (row, index, item) {
        if (!is_histogram(item)) {
            put_byte(&heading, ' ');
            put_plainly(&heading, item);
        }
    }
    printf("\n%s\n", buffer_string(&heading));
    grid_add_words(&grid, "from to count");
    grid_cell(&grid);
    json_array_foreach (ranges, index, item)
        most = MAX(most, integer_of(json_object_get(item, "count")));
    json_array_foreach (ranges, index, item) {
        grid_add(&grid, json_object_get(item, "from"));
        grid_add(&grid, json_object_get(item, "to"));
        grid_add(&grid, json_object_get(item, "count"));
        put_repeated(grid_cell(&grid), '#',
                     howmany(integer_of(json_object_get(item, "count")) * BAR_WIDTH, most));
    }
    grid_print(&grid);
    buffer_free(&heading);
}

static void print_answer(const json_t *answer)
{
    const json_t *columns = json_object_get(answer, "columns"),
                 *rows = json_object_get(answer, "rows");
    struct grid grid = {json_array_size(columns)};
    json_t *row, *cell;
    size_t index, column;

    json_array_foreach (columns, column, cell)
        grid_add(&grid, cell);
    json_array_foreach (rows, index, row) {
        json_array_foreach (row, column, cell) {
            if (is_histogram(cell))
                grid_add_words(&grid, "below");
            else
                grid_add(&grid, cell);
        }
    }
    grid_print(&grid);
    json_array_foreach (rows, index, row)
        json_array_foreach (row, column, cell)
            if (is_histogram(cell))
                print_histogram(json_array_get(columns, column), row, cell);
}

static int warn_of_gaps(const json_t *answer, struct error *err)
{
    json_t *skipped;
    size_t index;

    notice_loss(json_object_get(answer, "loss"));
    json_array_foreach (json_object_get(answer, "skipped"), index, skipped)
        notice("warning: trace %s was left out: %s", json_string_at(skipped, "trace"),
               json_string_at(skipped, "reason"));
    if (!integer_of(json_object_get(json_object_get(answer, "stats"), "traces")))
        return fail(err, E_CONFLICT, "none of the selected traces could be used");
    return 0;
}

/* With --json the answer passes through untouched, and is read as reals only for its warnings. */
static int ask(struct api *api, struct error *err)
{
    bool is_for_people = !argument(api->arguments, "json");
    json_t *query = build_query(api->arguments, err), *answer = NULL;
    struct buffer text = {0};

    if (!query)
        return -1;
    struct api_request request = api_request("POST", "/v1/query");

    request.body = query;
    api_add(&request, "int64", is_for_people ? "string" : argument(api->arguments, "int64"));
    int status = api_stream(api, request, api_gather, &text, err);

    if (!status && !(answer = json_loads(buffer_string(&text), JSON_DECODE_INT_AS_REAL, NULL)))
        status = fail(err, E_INTERNAL, "the server's answer is not JSON");
    if (!status && is_for_people)
        print_answer(answer);
    else if (!status)
        status = api_write_to_file(stdout, buffer_span(&text), err);
    status = status ? status : warn_of_gaps(answer, err);
    json_decref(answer);
    json_decref(query);
    buffer_free(&text);
    return status;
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
            {0}},
    .max_operands = 1,
    .run_with_api = ask,
};
