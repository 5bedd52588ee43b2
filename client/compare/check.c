#include "client/compare/check.h"

#include <math.h>
#include <unistr.h>

#include "base/clock.h"
#include "base/file.h"
#include "client/reports/question.h"

#define BLANKS " \t\r"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static void skip_blanks(const char **next)
{
    *next += strspn(*next, BLANKS);
}

/* The caller frees it. */
static char *take(const char **next, size_t size)
{
    *next += size;
    return allocated(strndup(*next - size, size));
}

/* A row's keys may have brackets in them, as [kernel] has. */
static int parse_measure(struct check *check, const char **next, struct error *err)
{
    check->source = take(next, strspn(*next, "abcdefghijklmnopqrstuvwxyz"));
    const char *row_end = **next == '[' ? strstr(*next, "].") : nullptr;

    if (row_end) {
        ++*next;
        check->row = take(next, row_end - *next);
        ++*next;
    }
    if (*check->source && **next == '.') {
        ++*next;
        check->column = take(next, strcspn(*next, BLANKS "<>"));
    }
    if (!check->column || !*check->column || (check->row && check_is_of_query(check)))
        return fail(err, E_INVALID,
                    "it must begin with a measure, such as wakeup.p99, syscalls[read].count or "
                    "query.sum(bytes_req)");
    return 0;
}

static bool parse_amount(struct check *check, const char *amount)
{
    char *unit;
    int64_t ns;

    check->limit = strtod(amount, &unit);
    if ((*amount != '+' && *amount != '-') || unit == amount || !isfinite(check->limit))
        return false;
    if ((check->is_relative = strcmp(unit, "%") == 0))
        check->limit /= 100;
    else if ((check->is_duration = *unit && parse_duration(amount + 1, &ns)))
        check->limit = copysign((double)ns, check->limit);
    return !*unit || check->is_relative || check->is_duration;
}

static int parse_limit(struct check *check, const char **next, struct error *err)
{
    skip_blanks(next);
    char relation = **next;

    *next += relation ? 1 + ((*next)[1] == '=') : 0;
    skip_blanks(next);
    char *amount = take(next, strcspn(*next, BLANKS));
    bool is_valid = (relation == '<' || relation == '>') && parse_amount(check, amount);

    free(amount);
    check->is_floor = relation == '>';
    return is_valid ? 0
                    : fail(err, E_INVALID,
                           "the measure must be followed by a limit on its change, with a sign: < "
                           "+10%%, < +2ms, < +100 or > -5%%");
}

/* NAME=VALUE, where the value may be in quotes; or a switch's name. */
static int parse_option(struct check *check, const char **next, struct error *err)
{
    char *name = take(next, strcspn(*next, BLANKS "="));

    *next += **next == '=';
    bool is_quoted = **next == '"' || **next == '\'';
    const char *end = is_quoted ? strchrnul(*next + 1, **next) : *next + strcspn(*next, BLANKS);

    *next += is_quoted;
    char *value = take(next, end - *next);
    int status = is_quoted && !*end ? fail(err, E_INVALID, "%s lacks its closing quote", name) : 0;

    *next += is_quoted && *end;
    if (strcmp(name, "exact") == 0 && !*value)
        check->is_exact = true;
    else if (!status && !report_option_exists(name))
        status = fail(err, E_INVALID,
                      "\"%s\" is not an option; write one as task=NAME or where=\"ret < 0\"", name);
    else
        report_question_set(check->options, name, value);
    free(name);
    free(value);
    return status;
}

int checks_parse(struct checks *checks, const char *text, struct error *err)
{
    struct check *check = array_push(checks);

    skip_blanks(&text);
    size_t size = strlen(text);

    while (size && strchr(BLANKS, text[size - 1]))
        size--;
    *check = (struct check){take(&text, size), .options = json_object()};
    const char *next = check->text;
    bool failed = parse_measure(check, &next, err) || parse_limit(check, &next, err);

    for (skip_blanks(&next); *next && !failed; skip_blanks(&next))
        failed = parse_option(check, &next, err);
    return failed ? fail_within(err, "check \"%s\"", check->text) : 0;
}

static int parse_lines(struct checks *checks, char *text, const char *path, struct error *err)
{
    size_t before = checks->count, number = 0;

    text += strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) ? 0 : strlen(BYTE_ORDER_MARK);
    for (char *next = text; *next;) {
        const char *line = next;
        char *end = next + strcspn(next, "\r\n");

        next = end + (*end != 0) + (strncmp(end, "\r\n", 2) == 0);
        *end = 0;
        number++;
        skip_blanks(&line);
        if (*line && *line != '#' && checks_parse(checks, line, err))
            return fail_within(err, "%s:%zu", path, number);
    }
    return checks->count > before ? 0 : fail(err, E_INVALID, "%s has no checks", path);
}

int checks_read(struct checks *checks, const char *path, struct error *err)
{
    struct buffer text = {};
    int status = file_read(path, &text, err);

    if (!status && (strlen(buffer_string(&text)) != text.size || u8_check(text.bytes, text.size)))
        status = fail(err, E_INVALID, "%s is not text in UTF-8", path);
    status = status ? status : parse_lines(checks, (char *)text.bytes, path, err);
    buffer_free(&text);
    return status;
}

void checks_clear(struct checks *checks)
{
    array_each (check, checks) {
        free(check->text);
        free(check->source);
        free(check->row);
        free(check->column);
        json_decref(check->options);
    }
    free(checks->items);
}
