#include "client/reports/answer.h"

#include "base/clock.h"
#include "client/output/display.h"
#include "client/output/grid.h"
#include "client/remote/traces.h"

enum { BAR_WIDTH = 40 };

void question_set_traces(json_t *question, const char *operand)
{
    char *selector = api_selector(operand);

    json_object_set_new(question, "traces", json_text(span_of_string(selector)));
    free(selector);
}

int question_add_flags(json_t *question, const struct arguments *arguments, struct error *err)
{
    static const char *const texts[] = {"type", "where", "from", "to", "timeout"};
    const char *limit = argument(arguments, "limit");
    int64_t count;

    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (argument(arguments, texts[i]))
            json_object_set_new(question, texts[i],
                                json_text(span_of_string(argument(arguments, texts[i]))));
    if (limit && !parse_integer(limit, &count))
        return fail(err, E_INVALID, "--limit takes a number");
    return limit ? json_object_set_new(question, "limit", json_integer(count)) : 0;
}

static bool is_histogram(const json_t *cell)
{
    return json_object_get(json_array_get(cell, 0), "count");
}

static void print_histogram(const json_t *title, const json_t *row, const json_t *ranges)
{
    struct buffer heading = {};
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

void notice_skipped(const json_t *skipped)
{
    json_t *entry;
    size_t index;

    json_array_foreach (skipped, index, entry)
        notice("warning: trace %s was left out: %s", json_string_at(entry, "trace"),
               json_string_at(entry, "reason"));
}

int answer_warn_of_gaps(const json_t *answer, struct error *err)
{
    notice_loss(json_object_get(answer, "loss"));
    notice_skipped(json_object_get(answer, "skipped"));
    if (!integer_of(json_object_get(json_object_get(answer, "stats"), "traces")))
        return fail(err, E_CONFLICT, "none of the selected traces could be used");
    return 0;
}

/* All that follows the rows, which may be many. No string can hold the mark, for its quotes. */
static json_t *parse_ending(struct buffer *text)
{
    static const char mark[] = "],\"loss\":";
    const char *start = buffer_string(text), *last = start;

    for (const char *next = start; (next = strstr(next, mark)); next++)
        last = next + strlen("],");
    char *object = string_format("{%s", last);
    json_t *ending = json_loads(object, 0, nullptr);

    free(object);
    return ending;
}

/* With --json the answer passes through untouched, and is read only for its warnings. */
static int show(struct buffer *text, bool is_for_people, struct error *err)
{
    json_t *answer = is_for_people ? json_loads(buffer_string(text),
                                                JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, nullptr)
                                   : parse_ending(text);
    int status = answer ? 0 : fail(err, E_INTERNAL, "the server's answer is not JSON");

    if (!status && is_for_people)
        print_answer(answer);
    else if (!status)
        status = api_write_to_file(stdout, buffer_span(text), err);
    status = status ? status : answer_warn_of_gaps(answer, err);
    json_decref(answer);
    return status;
}

int answer_ask(struct api *api, const char *path, json_t *question, struct error *err)
{
    bool is_for_people = !argument(api->arguments, "json");
    struct buffer text = {};
    int status = question_add_flags(question, api->arguments, err);

    if (!status) {
        struct api_request request = api_question(path, question);

        api_add(&request, "int64", is_for_people ? "string" : argument(api->arguments, "int64"));
        status = api_fetch(api, request, &text, err);
    }
    status = status ? status : show(&text, is_for_people, err);
    json_decref(question);
    buffer_free(&text);
    return status;
}
