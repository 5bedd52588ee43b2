#include "client/reports/question.h"

static const struct flag flags[] = {REPORT_FLAGS};

/* The caller frees it. */
static char *with_separator(const char *name, char separator)
{
    char *copy = string_copy(name);

    for (char *next = copy; (next = strpbrk(next, "-_")); next++)
        *next = separator;
    return copy;
}

static const struct flag *find_flag(const char *name)
{
    char *spelling = with_separator(name, '-');
    const struct flag *found = nullptr;

    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (strcmp(flags[i].name, spelling) == 0)
            found = &flags[i];
    free(spelling);
    return found;
}

bool report_option_exists(const char *name)
{
    return find_flag(name);
}

void report_question_set(json_t *question, const char *name, const char *value)
{
    const struct flag *flag = find_flag(name);
    bool is_boolean = flag && !flag->value &&
                      (!*value || strcmp(value, "true") == 0 || strcmp(value, "false") == 0);
    char *key = with_separator(name, '_');

    json_object_set_new(
        question, key, is_boolean ? json_boolean(*value != 'f') : json_text(span_of_string(value)));
    free(key);
}

json_t *report_question(const struct arguments *arguments)
{
    json_t *question = json_object();

    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (argument(arguments, flags[i].name))
            report_question_set(question, flags[i].name, argument(arguments, flags[i].name));
    return question;
}

int report_fetch(struct api *api, const char *name, const json_t *question, const char *integers,
                 struct buffer *answer, struct error *err)
{
    if (!*name || name[strspn(name, "abcdefghijklmnopqrstuvwxyz")])
        return fail(err, E_INVALID, "\"%s\" is not a report; 'tracewell report' lists them", name);
    struct api_request request = api_question("/v1/reports/", question);

    put_string(&request.target, name);
    api_add(&request, "int64", integers);
    return api_fetch(api, request, answer, err);
}

json_t *report_parse(struct buffer *answer, bool wants_tables, struct error *err)
{
    const char *text = buffer_string(answer),
               *tables = wants_tables ? nullptr : strstr(text, ",\"tables\":[");

    if (tables) {
        answer->size = tables - text;
        put_byte(answer, '}');
    }
    return json_parse_object(buffer_span(answer), "the server's answer", err);
}
