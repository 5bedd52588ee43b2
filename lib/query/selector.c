#include "query/selector.h"

#include <fnmatch.h>

#include "base/clock.h"
#include "proto/trace_id.h"

/* Most questions are about the newest traces, so the search starts small. */
enum { FIRST_SEARCH_ROWS = 8, LARGEST_SEARCH_ROWS = 2048 };

struct term {
    const char *key, *pattern;
    bool is_negated;
};

struct selector {
    ARRAY(uint64_t) ids;
    ARRAY(struct term) terms;
    int64_t created_after, created_before, last;
};

const char *trace_host(const struct trace *trace)
{
    const char *given = json_string_at(trace->description, "host");

    return given ? given : json_string_at(trace->summary, "host");
}

const char *trace_label(const struct trace *trace, const char *key)
{
    return json_string_at(json_object_get(trace->description, "labels"), key);
}

/* A bare name, such as sched_switch, needs no system. Side-band events need theirs spelled out. */
bool type_matches(const char *pattern, const struct schema *schema)
{
    const char *colon = strchr(schema->type, ':');

    if (!pattern)
        return !schema->is_side_band;
    if (schema->is_side_band &&
        (!colon || strncmp(pattern, schema->type, colon + 1 - schema->type) != 0))
        return false;
    return strcmp(pattern, schema->type) == 0 || fnmatch(pattern, schema->type, 0) == 0 ||
           (colon && !strchr(pattern, ':') && strcmp(pattern, colon + 1) == 0);
}

static char *trimmed(char *text)
{
    size_t size = strlen(text += strspn(text, " \t\r\n"));

    while (size && strchr(" \t\r\n", text[size - 1]))
        text[--size] = 0;
    return text;
}

static int parse_age(struct selector *selector, char comparison, const char *value,
                     struct error *err)
{
    int64_t age;

    if ((comparison != '<' && comparison != '>') || !parse_duration(value, &age))
        return fail(err, E_INVALID, "write an age as age<15m or age>7d");
    *(comparison == '<' ? &selector->created_after : &selector->created_before) =
        clock_now_ns(CLOCK_REALTIME) - age;
    return 0;
}

/* Cuts the text up. */
static int parse_term(struct selector *selector, char *text, struct error *err)
{
    char *sign = text + strcspn(text, "=!<>"), comparison = *sign;

    if (!comparison && (*array_push(&selector->ids) = trace_id_parse(text)))
        return 0;
    if (!comparison || sign == text || (comparison == '!' && sign[1] != '='))
        return fail(err, comparison ? E_INVALID : E_NOT_FOUND,
                    "\"%s\" is neither a trace id nor a term such as name=VALUE", text);
    const char *value = trimmed(sign + 1 + (sign[1] == '='));

    *sign = 0;
    const char *key = trimmed(text);

    if (strcmp(key, "age") == 0)
        return parse_age(selector, comparison, value, err);
    if (comparison == '<' || comparison == '>')
        return fail(err, E_INVALID, "%s can be compared with = and != only", key);
    if (strcmp(key, "last") != 0)
        *array_push(&selector->terms) = (struct term){key, value, comparison == '!'};
    else if (comparison != '=' || !parse_integer(value, &selector->last) || selector->last < 1)
        return fail(err, E_INVALID, "write last=N, with N at least 1");
    return 0;
}

static const char *attribute(const struct trace *trace, const char *key)
{
    static const char label_prefix[] = "labels.";

    if (strcmp(key, "host") == 0)
        return trace_host(trace);
    if (strcmp(key, "name") == 0)
        return json_string_at(trace->description, "name");
    if (strcmp(key, "state") == 0)
        return trace_state_name(trace->state);
    if (strcmp(key, "format") == 0)
        return json_string_at(trace->summary, "format");
    if (strncmp(key, label_prefix, strlen(label_prefix)) == 0)
        key += strlen(label_prefix);
    return trace_label(trace, key);
}

static bool matches(const struct selector *selector, const struct trace *trace)
{
    int64_t created = json_integer_at(trace->description, "created_ns");

    array_each (term, &selector->terms) {
        const char *value = attribute(trace, term->key);
        bool is_like =
            value && (strcmp(term->pattern, value) == 0 || fnmatch(term->pattern, value, 0) == 0);

        if (is_like == term->is_negated)
            return false;
    }
    return created >= selector->created_after && created <= selector->created_before;
}

static int newest_first(const void *a, const void *b)
{
    return COMPARE(((const struct trace *)b)->sequence, ((const struct trace *)a)->sequence);
}

static int get_by_id(struct catalog *catalog, const struct selector *selector,
                     struct traces *candidates, struct error *err)
{
    array_each (id, &selector->ids)
        if (!catalog_get_trace(catalog, *id, array_push(candidates)) ||
            json_string_at(candidates->items[candidates->count - 1].description, "symbols"))
            return fail(err, E_NOT_FOUND, "there is no trace " TRACE_ID_FORMAT, *id);
    array_sort(candidates, newest_first);
    return 0;
}

/* The longest value that every match must have in its documents, or NULL. */
static const char *telltale_of(const struct selector *selector)
{
    const char *word = nullptr;

    array_each (term, &selector->terms)
        if (!term->is_negated && strcmp(term->key, "state") != 0 &&
            !strpbrk(term->pattern, "*?[") && strlen(term->pattern) > strlen(word ?: ""))
            word = term->pattern;
    return word;
}

/* The terms point into `text`, which it cuts up. selector_clear() is needed even on failure. */
static int parse_selector(struct selector *selector, char *text, struct error *err)
{
    *selector = (struct selector){.created_before = INT64_MAX, .last = INT64_MAX};
    for (char *rest = *trimmed(text) ? text : nullptr; rest;)
        if (parse_term(selector, trimmed(strsep(&rest, ",")), err))
            return -1;
    return 0;
}

static void selector_clear(struct selector *selector)
{
    free(selector->ids.items);
    free(selector->terms.items);
}

int selector_picks_machine(const char *text, json_t *description, struct error *err)
{
    struct selector selector;
    char *copy = string_copy(text);
    int status = parse_selector(&selector, copy, err);

    if (status || selector.ids.count || selector.created_after ||
        selector.created_before < INT64_MAX || selector.last < INT64_MAX)
        status =
            fail(err, E_INVALID,
                 "\"%s\": choose machines by host and labels, as in service=db,host!=db-7", text);
    else
        status = matches(&selector, &(struct trace){.description = description});
    selector_clear(&selector);
    free(copy);
    return status;
}

static bool wants_more(const struct selector *selector, struct trace_page page,
                       const struct traces *chosen)
{
    return selector->last && chosen->count < page.limit;
}

/* Empties `candidates`, which are in order. Those before the page count towards "last" too. */
static void choose(struct selector *selector, struct trace_page page, struct traces *candidates,
                   struct traces *chosen)
{
    uint64_t previous = 0;

    array_each (trace, candidates) {
        if (trace->id == previous || !wants_more(selector, page, chosen) ||
            !matches(selector, trace))
            continue;
        previous = trace->id;
        selector->last--;
        if (trace->sequence < page.before_sequence) {
            *array_push(chosen) = *trace;
            *trace = (struct trace){};
        }
    }
    traces_clear(candidates);
}

int select_traces(struct catalog *catalog, const char *text, struct trace_page page,
                  struct traces *chosen, struct error *err)
{
    struct selector selector;
    struct traces candidates = {};
    char *copy = string_copy(text);
    int status =
        parse_selector(&selector, copy, err) ?: get_by_id(catalog, &selector, &candidates, err);
    struct trace_search search = {selector.last < INT64_MAX ? INT64_MAX : page.before_sequence,
                                  FIRST_SEARCH_ROWS, telltale_of(&selector),
                                  status || selector.ids.count};

    if (!status)
        choose(&selector, page, &candidates, chosen);
    for (; !search.has_ended && wants_more(&selector, page, chosen);
         search.most_rows = MIN(4 * search.most_rows, LARGEST_SEARCH_ROWS)) {
        catalog_list_traces(catalog, &search, &candidates);
        choose(&selector, page, &candidates, chosen);
    }
    traces_clear(&candidates);
    selector_clear(&selector);
    free(copy);
    return status;
}
