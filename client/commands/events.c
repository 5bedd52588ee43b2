/* tracewell events */
#include "client/output/display.h"
#include "client/remote/traces.h"
#include "proto/trace_id.h"

static int notice_late_loss(struct span line, struct error *err)
{
    json_t *news = json_parse_object(line, "the server's news of loss", err);

    if (!news)
        return -1;
    notice_loss(json_object_get(news, "loss"));
    json_decref(news);
    return 0;
}

/* A line that starts with a brace is no event: it tells of loss that came to light while following.
 */
static int print_lines(void *context, struct span bytes, struct error *err)
{
    struct buffer *input = context;

    put_span(input, bytes);
    const uint8_t *next = input->bytes, *last_newline = memrchr(next, '\n', input->size);
    const uint8_t *end = last_newline ? last_newline + 1 : next;

    while (next < end) {
        const uint8_t *after =
            *next == '{' ? memchr(next, '\n', end - next) : memmem(next, end - next, "\n{", 2);
        struct span lines = span_of(next, (after ? after + 1 : end) - next);

        if (*next == '{' ? notice_late_loss(lines, err) : api_write_to_file(stdout, lines, err))
            return -1;
        next += lines.size;
    }
    memmove(input->bytes, end, input->size -= end - input->bytes);
    return 0;
}

static int list(struct api *api, struct error *err)
{
    static const char *const passed_on[] = {"type", "where", "from", "to", "limit"};
    const struct arguments *arguments = api->arguments;
    bool wants_csv = argument(arguments, "csv"),
         is_for_people = !wants_csv && !argument(arguments, "json");
    struct buffer unfinished = {0};

    if (wants_csv && argument(arguments, "json"))
        return fail(err, E_INVALID, "choose --json or --csv");
    uint64_t id = api_find_trace(api, arguments->operands[0], err);

    if (!id)
        return -1;
    struct api_request request =
        api_request("GET", "/v1/traces/" TRACE_ID_FORMAT "/events?format=%s", id,
                    is_for_people ? "text"
                    : wants_csv   ? "csv"
                                  : "ndjson");

    for (size_t i = 0; i < COUNT_OF(passed_on); i++)
        api_add(&request, passed_on[i], argument(arguments, passed_on[i]));
    api_add(&request, "follow", argument(arguments, "follow") ? "1" : NULL);
    api_add(&request, "int64", argument(arguments, "int64"));
    int status = is_for_people ? api_stream(api, request, print_lines, &unfinished, err)
                               : api_stream(api, request, api_write_to_file, stdout, err);

    buffer_free(&unfinished);
    return status;
}

const struct command events_command = {
    .name = "events",
    .operands = "TRACE",
    .summary = "Print a trace's events in time order",
    .examples =
        "  tracewell events last=1 -t sched:sched_switch -w 'next_comm ~ \"kworker*\"' -n 20\n"
        "  tracewell events state=live --follow --from now\n"
        "  tracewell events trace.dat --json | jq .fields\n",
    .flags = (const struct flag[]){SCOPE_FLAGS,
                                   {"limit", 'n', "N", "at most this many"},
                                   {"follow", 'f', NULL, "go on as a live trace grows"},
                                   {"csv", 0, NULL, "print CSV"},
                                   {0}},
    .min_operands = 1,
    .max_operands = 1,
    .run_with_api = list,
};
