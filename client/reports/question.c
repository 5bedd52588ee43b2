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
    const struct flag *found = NULL;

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

json_t *report_ask(struct api *api, const char *name, const json_t *question, struct error *err)
{
    if (!*name || name[strspn(name, "abcdefghijklmnopqrstuvwxyz")]) {
        error_set(err, E_INVALID, "\"%s\" is not a report; 'tracewell report' lists them", name);
        return NULL;
    }
    struct api_request request = api_request("POST", "/v1/reports/%s", name);

    request.body = question;
    return api_call(api, request, err);
}
