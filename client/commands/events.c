/* tracewell events */
#include "client/output/display.h"
#include "client/remote/traces.h"
#include "proto/trace_id.h"

struct printer {
    struct buffer input, output;
    int type_width;
};

/* Pads what was written since `start`. */
static void pad(struct buffer *out, size_t start, size_t width)
{
    put_repeated(out, ' ', 1 + width - MIN(out->size - start, width));
}

static void put_fields(const json_t *event, struct buffer *out)
{
    json_t *shown = json_copy(json_object_get(event, "fields")), *frame;
    size_t index;

    json_object_update(shown, json_object_get(event, "symbolic"));
    if (json_object_get(event, "stack"))
        json_object_del(shown, "caller");
    put_plainly(out, shown);
    json_decref(shown);
    json_array_foreach (json_object_get(event, "stack"), index, frame) {
        put_string(out, "\n        ");
        put_plainly(out,
                    json_object_get(frame, json_object_get(frame, "symbol") ? "symbol" : "addr"));
    }
}

static void put_event(struct printer *printer, const json_t *event)
{
    const json_t *task = json_object_get(event, "task");
    struct buffer *out = &printer->output;

    put_seconds(out, integer_of(json_object_get(event, "ts")));
    put_string(out, " [");
    put_plainly(out, json_object_get(event, "cpu"));
    put_string(out, "] ");
    size_t start = out->size;

    put_plainly(out, json_object_get(task, "comm"));
    put_byte(out, '/');
    put_plainly(out, json_object_get(task, "tid"));
    pad(out, start, 22);
    start = out->size;
    put_plainly(out, json_object_get(event, "type"));
    printer->type_width = MAX(printer->type_width, (int)(out->size - start));
    pad(out, start, printer->type_width);
    put_fields(event, out);
    put_byte(out, '\n');
}

static int print_lines(void *context, struct span bytes, struct error *err)
{
    struct printer *printer = context;
    struct buffer *input = &printer->input;

    put_span(input, bytes);
    const uint8_t *last_newline = memrchr(input->bytes, '\n', input->size);
    size_t whole = last_newline ? last_newline + 1 - input->bytes : 0;

    printer->output.size = 0;
    for (struct reader r = reader_over(span_of(input->bytes, whole), ORDER_UNKNOWN); r.left;) {
        json_t *line = json_parse_object(read_line(&r), "an event", err);

        if (!line)
            return -1;
        if (json_object_get(line, "loss"))
            notice_loss(json_object_get(line, "loss"));
        else
            put_event(printer, line);
        json_decref(line);
    }
    memmove(input->bytes, input->bytes + whole, input->size -= whole);
    return printer->output.size ? api_write_to_file(stdout, buffer_span(&printer->output), err) : 0;
}

static int list(struct api *api, struct error *err)
{
    static const char *const passed_on[] = {"type", "where", "from", "to", "limit"};
    const struct arguments *arguments = api->arguments;
    bool wants_csv = argument(arguments, "csv"),
         is_for_people = !wants_csv && !argument(arguments, "json");
    struct printer printer = {.type_width = 20};

    if (wants_csv && argument(arguments, "json"))
        return fail(err, E_INVALID, "choose --json or --csv");
    uint64_t id = api_find_trace(api, arguments->operands[0], err);

    if (!id)
        return -1;
    struct api_request request = api_request(
        "GET", "/v1/traces/" TRACE_ID_FORMAT "/events?format=%s", id, wants_csv ? "csv" : "ndjson");

    for (size_t i = 0; i < COUNT_OF(passed_on); i++)
        api_add(&request, passed_on[i], argument(arguments, passed_on[i]));
    api_add(&request, "follow", argument(arguments, "follow") ? "1" : NULL);
    api_add(&request, "int64", is_for_people ? "string" : argument(arguments, "int64"));
    int status = is_for_people ? api_stream(api, request, print_lines, &printer, err)
                               : api_stream(api, request, api_write_to_file, stdout, err);

    buffer_free(&printer.input);
    buffer_free(&printer.output);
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
