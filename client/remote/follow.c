/*
 * Events come in one order, which starts with their time. So after a break it asks again from the
 * time of the last event, and passes over the lines that it has had of that instant.
 */
#include "client/remote/follow.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/clock.h"

struct follower {
    api_receive_fn *receive;
    void *context;
    struct api_patience patience;
    struct buffer input, output;
    int64_t started_ms;

    int64_t events;        /* passed on, in all */
    int64_t last_ts;       /* once there are any */
    int64_t events_before; /* that time */
    size_t lines_at_last_ts, lines_to_skip;
};

/* An event starts with {"ts":N or {"ts":"N", or as text with seconds to nine places. */
static bool read_ts(struct span line, int64_t *ts)
{
    static const char key[] = "{\"ts\":";
    const uint8_t *c = line.bytes, *end = c + line.size;
    uint64_t size = 0;

    c += span_starts_with(line, span_of_string(key)) ? strlen(key) : 0;
    c += c < end && *c == '"';
    bool is_negative = c < end && *c == '-';
    const uint8_t *digits = c += is_negative;

    for (; c < end && (isdigit(*c) || *c == '.'); c++)
        size = *c == '.' ? size : size * 10 + (*c - '0');
    *ts = (int64_t)(is_negative ? -size : size);
    return c > digits;
}

/* A line that is indented goes on with its event, as a stack does. Any other tells of loss. */
static bool is_new(struct follower *follower, struct span line)
{
    int64_t ts;
    bool is_event = read_ts(line, &ts);

    if (!is_event && !span_starts_with(line, span_of_string(" ")))
        return true;
    if (is_event && (!follower->events || ts != follower->last_ts)) {
        follower->last_ts = ts;
        follower->events_before = follower->events;
        follower->lines_at_last_ts = follower->lines_to_skip = 0;
    }
    if (follower->lines_to_skip) {
        follower->lines_to_skip--;
        return false;
    }
    follower->events += is_event;
    follower->lines_at_last_ts++;
    backoff_succeed(&follower->patience.backoff);
    return true;
}

static int pass_on_lines(void *context, struct span bytes, struct error *err)
{
    struct follower *follower = context;
    struct buffer *input = &follower->input, *output = &follower->output;
    const uint8_t *last_newline = memrchr(bytes.bytes, '\n', bytes.size);

    put_span(input, bytes);
    if (!last_newline)
        return 0;
    size_t whole = input->size - (bytes.bytes + bytes.size - last_newline - 1);

    output->size = 0;
    for (struct reader r = reader_over(span_of(input->bytes, whole), ORDER_UNKNOWN); r.left;) {
        struct span line = read_line(&r);

        if (is_new(follower, line))
            put_bytes(output, line.bytes, line.size + 1);
    }
    memmove(input->bytes, input->bytes + whole, input->size -= whole);
    return output->size ? follower->receive(follower->context, buffer_span(output), err) : 0;
}

/* A time ago is counted from when the command began, and not from the latest connection. */
static void add_bound(struct api_request *request, const char *name, const char *text,
                      int64_t elapsed_ms)
{
    int64_t ago_ns = 0;
    char *fixed = nullptr;

    if (text && (strcmp(text, "now") == 0 || (*text == '-' && parse_duration(text + 1, &ago_ns))))
        fixed = string_format("-%" PRId64 "us", ago_ns / 1000 + elapsed_ms * 1000);
    api_add(request, name, fixed ?: text);
    free(fixed);
}

static struct api_request ask_for_rest(const struct follower *follower,
                                       const struct api_request *start,
                                       const struct arguments *arguments)
{
    struct api_request request = {start->method};
    const char *limit = argument(arguments, "limit");
    int64_t elapsed_ms = clock_steady_ms() - follower->started_ms, most;

    put_span(&request.target, buffer_span(&start->target));
    api_add(&request, "follow", "1");
    add_bound(&request, "to", argument(arguments, "to"), elapsed_ms);
    if (follower->events)
        put_format(&request.target, "&from=%" PRId64, follower->last_ts);
    else
        add_bound(&request, "from", argument(arguments, "from"), elapsed_ms);
    if (limit && parse_integer(limit, &most))
        put_format(&request.target, "&limit=%" PRId64, most - follower->events_before);
    else
        api_add(&request, "limit", limit);
    return request;
}

int api_follow(struct api *api, struct api_request start, api_receive_fn *receive, void *context,
               struct error *err)
{
    struct follower follower = {
        receive, context, {.is_wait = true}, .started_ms = clock_steady_ms()};
    int status;

    do {
        struct api_request request = ask_for_rest(&follower, &start, api->arguments);

        follower.input.size = 0;
        follower.lines_to_skip = follower.lines_at_last_ts;
        status = api_try(api, &request, pass_on_lines, &follower, err);
        buffer_free(&request.target);
    } while (status && api_pause(api, &follower.patience, err));
    buffer_free(&follower.input);
    buffer_free(&follower.output);
    buffer_free(&start.target);
    return status;
}
