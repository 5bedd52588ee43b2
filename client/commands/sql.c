/* tracewell sql */
#include <unistr.h>

#include "base/file.h"
#include "client/reports/answer.h"

static int read_statement(const char *path, struct buffer *text, struct error *err)
{
    if (file_read(strcmp(path, "-") == 0 ? "/dev/stdin" : path, text, err))
        return -1;
    if (strlen(buffer_string(text)) != text->size || u8_check(text->bytes, text->size))
        return fail(err, E_INVALID, "%s is not text in UTF-8", path);
    return 0;
}

static int ask(struct api *api, struct error *err)
{
    const struct arguments *arguments = api->arguments;
    const char *path = argument(arguments, "file");
    int selector_count = arguments->operand_count - !path;
    struct buffer text = {};

    if (selector_count < 0 || selector_count > 1)
        return fail(err, E_INVALID, "give either a statement or --file");
    if (!path)
        put_string(&text, arguments->operands[selector_count]);
    int status = path ? read_statement(path, &text, err) : 0;

    if (!status) {
        json_t *question = json_pack("{so}", "sql", json_text(buffer_span(&text)));

        if (selector_count)
            question_set_traces(question, arguments->operands[0]);
        status = answer_ask(api, "/v1/sql", question, err);
    }
    buffer_free(&text);
    return status;
}

const struct command sql_command = {
    .name = "sql",
    .operands = "[TRACES] STATEMENT",
    .summary = "Ask in SQL, with joins, window functions and percentiles",
    .details = "There is a table for each event type, and also events, traces and columns.\n",
    .examples = "  tracewell sql last=1 'SELECT type, count(*) FROM events GROUP BY type'\n"
                "  tracewell sql service=db 'SELECT host, p99(bytes_req) FROM kmalloc GROUP BY 1'\n"
                "  tracewell sql 'host=web-*' --from -15m --file waits.sql --json\n",
    .flags =
        (const struct flag[]){
            {"file", 0, "FILE", "read the statement from here; - is standard input"},
            {"from", 0, "TIME", "only events from this time: nanoseconds, RFC 3339, or -15m"},
            {"to", 0, "TIME", "up to but not including this time"},
            {"limit", 'n', "N", "at most this many rows"},
            {"timeout", 0, "DURATION", "give up after this long; default 1m, at most 4m"},
            {}},
    .max_operands = 2,
    .run_with_api = ask,
};
