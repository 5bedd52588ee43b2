/* tracewell events */
#include "client/output/display.h"
#include "client/remote/follow.h"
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

/* A line that starts with a brace is no event: it tells of loss that has come to light. */
static int print_followed_text(void *file, struct span lines, struct error *err)
{
    for (const uint8_t *next = lines.bytes, *end = next + lines.size; next < end;) {
        const uint8_t *after =
            *next == '{' ? memchr(next, '\n', end - next) : memmem(next, end - next, "\n{", 2);
        struct span part = span_of(next, (after ? after + 1 : end) - next);

        if (*next == '{' ? notice_late_loss(part, err) : api_write_to_file(file, part, err))
            return -1;
        next += part.size;
    }
    return 0;
}

static int list(struct api *api, struct error *err)
{
    static const char *const bounds[] = {"from", "to", "limit"};
    const struct arguments *arguments = api->arguments;
    bool wants_csv = argument(arguments, "csv"), wants_json = argument(arguments, "json");

    if (wants_csv && (wants_json || argument(arguments, "follow")))
        return fail(err, E_INVALID, "--csv goes with neither --json nor --follow");
    uint64_t id = api_find_trace(api, arguments->operands[0], err);

    if (!id)
        return -1;
    struct api_request request = api_request("GET", "/v1/traces/" TRACE_ID_FORMAT "/events", id);

    api_add(&request, "format", wants_csv ? "csv" : wants_json ? "ndjson" : "text");
    api_add(&request, "type", argument(arguments, "type"));
    api_add(&request, "where", argument(arguments, "where"));
    api_add(&request, "int64", argument(arguments, "int64"));
    if (argument(arguments, "follow"))
        return api_follow(api, request, wants_json ? api_write_to_file : print_followed_text,
                          stdout, err);
    for (size_t i = 0; i < COUNT_OF(bounds); i++)
        api_add(&request, bounds[i], argument(arguments, bounds[i]));
    return api_stream(api, request, api_write_to_file, stdout, err);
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
                                   {"follow", 'f', nullptr, "go on as a live trace grows"},
                                   {"csv", 0, nullptr, "print CSV"},
                                   {}},
    .min_operands = 1,
    .max_operands = 1,
    .run_with_api = list,
};
