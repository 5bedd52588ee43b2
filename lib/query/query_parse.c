/* Reading a query's JSON. */
#include "query/query.h"

#include <ctype.h>

#include "base/clock.h"
#include "query/request.h"

enum { MAX_MEASURES = 64 };

/* "name(column, parameter)", or just a column, with its white space taken out. */
struct call {
    const char *function, *column, *parameter; /* "" where absent */
};

static char *without_space(struct arena *arena, const char *text)
{
    char *copy = arena_allocate(arena, strlen(text) + 1);

    for (char *next = copy; *text; text++)
        if (!isspace((unsigned char)*text))
            *next++ = *text;
    return copy;
}

static int parse_call(struct query *query, const char *text, struct call *call, struct error *err)
{
    char *rest = without_space(&query->memory, text), *close = strchr(rest, ')');

    *call = (struct call){"", rest, ""};
    if (close && !close[1] && strchr(rest, '(')) {
        *close = 0;
        call->function = strsep(&rest, "(");
        call->column = strsep(&rest, ",");
        call->parameter = rest ? rest : "";
    }
    if (strcmp(call->column, "*") == 0)
        call->column = "";
    if (call->column[reference_length(call->column)] || (!*call->function && !*call->column))
        return fail(err, E_INVALID, "expected a column, or a function of one");
    return 0;
}

static int parse_width(const char *text, int64_t *width, struct error *err)
{
    if ((parse_integer(text, width) || parse_duration(text, width)) && *width > 0)
        return 0;
    return fail(err, E_INVALID,
                "the width must be a positive whole number, or a duration such as 100ms");
}

static int add_key(struct query *query, const char *text, struct error *err)
{
    struct call call;

    if (query->keys.count == MAX_GROUP_KEYS)
        return fail(err, E_INVALID, "a query is limited to %d keys", MAX_GROUP_KEYS);
    if (parse_call(query, text, &call, err))
        return -1;
    if (*call.function && (strcmp(call.function, "bucket") != 0 || !*call.column))
        return fail(err, E_INVALID, "the only function here is bucket(COLUMN, WIDTH)");
    struct key *key = array_push(&query->keys);

    *array_push(&query->names) = text;
    key->column = reference_parse(&query->memory, call.column, strlen(call.column));
    return *call.function ? parse_width(call.parameter, &key->bucket_width, err) : 0;
}

/* p50 or p99.9, as millionths. */
static bool parse_percentile(const char *name, int64_t *millionths)
{
    char *end;

    if (name[0] != 'p' || !isdigit((unsigned char)name[1]) ||
        name[1 + strspn(name + 1, "0123456789.")])
        return false;
    double percent = strtod(name + 1, &end);

    *millionths = (int64_t)(MIN(percent, 101) * 1e4 + 0.5);
    return !*end && percent <= 100;
}

static int parse_function(const struct call *call, struct measure *measure, struct error *err)
{
    static const char *const names[] = {
        [FUNCTION_COUNT] = "count",       [FUNCTION_COUNT_DISTINCT] = "count_distinct",
        [FUNCTION_MIN] = "min",           [FUNCTION_MAX] = "max",
        [FUNCTION_SUM] = "sum",           [FUNCTION_AVG] = "avg",
        [FUNCTION_PERCENTILE] = "median", [FUNCTION_HISTOGRAM] = "histogram",
    };

    while (measure->function < COUNT_OF(names) &&
           strcasecmp(names[measure->function], call->function) != 0)
        measure->function++;
    if (measure->function == FUNCTION_PERCENTILE)
        parse_percentile("p50", &measure->parameter);
    if (measure->function == COUNT_OF(names) &&
        parse_percentile(call->function, &measure->parameter))
        measure->function = FUNCTION_PERCENTILE;
    if (measure->function == COUNT_OF(names))
        return fail(err, E_INVALID,
                    "unknown function (known: count, count_distinct, sum, min, max, avg, median, "
                    "p0 to p100, histogram)");
    if (!*call->column && measure->function != FUNCTION_COUNT)
        return fail(err, E_INVALID, "the function needs a column");
    if (*call->parameter && measure->function != FUNCTION_HISTOGRAM)
        return fail(err, E_INVALID, "the function takes one column and nothing else");
    return *call->parameter ? parse_width(call->parameter, &measure->parameter, err) : 0;
}

/* The index of the answer's column that is written like this, or -1. */
static int find_name(struct query *query, const char *text)
{
    const char *wanted = without_space(&query->memory, text);

    for (size_t i = 0; i < query->names.count; i++)
        if (strcmp(without_space(&query->memory, query->names.items[i]), wanted) == 0)
            return (int)i;
    return -1;
}

static int add_measure(struct query *query, const char *text, struct error *err)
{
    int known = find_name(query, text);
    struct measure measure = {};
    struct call call;

    if (known >= 0 && (size_t)known < query->keys.count) /* keys are in the answer anyway */
        return 0;
    if (query->measures.count == MAX_MEASURES)
        return fail(err, E_INVALID, "a query is limited to %d functions", MAX_MEASURES);
    if (parse_call(query, text, &call, err))
        return -1;
    if (!*call.function)
        return fail(err, E_INVALID,
                    "a bare column belongs in group_by; here, use a function of it");
    if (parse_function(&call, &measure, err))
        return -1;
    measure.has_column = *call.column;
    measure.column = reference_parse(&query->memory, call.column, strlen(call.column));
    *array_push(&query->measures) = measure;
    *array_push(&query->names) = text;
    return 0;
}

static int add_ordering(struct query *query, const char *text, struct error *err)
{
    int column = find_name(query, text + (*text == '-' || *text == '+'));

    if (column < 0)
        return fail(err, E_INVALID, "it is in neither group_by nor select");
    *array_push(&query->orderings) = (struct ordering){column, *text == '-'};
    return 0;
}

static int parse_list(struct query *query, json_t *document, const char *key,
                      int (*add)(struct query *, const char *, struct error *), struct error *err)
{
    json_t *list = json_object_get(document, key), *item;
    size_t index;

    if (list && !json_is_array(list) && !json_is_null(list))
        return fail(err, E_INVALID, "%s must be an array of strings", key);
    json_array_foreach (list, index, item) {
        if (!json_is_string(item))
            return fail(err, E_INVALID, "%s must be an array of strings", key);
        if (add(query, json_string_value(item), err))
            return fail_within(err, "%s: \"%s\"", key, json_string_value(item));
    }
    return 0;
}

static void share_samples(struct query *query)
{
    array_each (measure, &query->measures)
        for (struct measure *earlier = query->measures.items; earlier < measure && !measure->sharer;
             earlier++)
            if (function_keeps_samples(measure->function) &&
                measure->function == earlier->function &&
                strcmp(measure->column.name, earlier->column.name) == 0)
                measure->sharer = earlier;
}

/* An aggregate reads nothing but its own columns and times. */
static void narrow_scope(struct query *query)
{
    struct buffer paths = {};

    array_each (key, &query->keys)
        put_format(&paths, " %s", key->column.path ?: "");
    array_each (measure, &query->measures)
        put_format(&paths, " %s", measure->column.path ?: "");
    query->scope.columns = arena_copy(&query->memory, paths.bytes, paths.size);
    query->scope.ignores_past = true;
    buffer_free(&paths);
}

int query_parse(struct query *query, json_t *document, struct error *err)
{
    *query = (struct query){};
    if (json_check_keys(document, "traces type where from to group_by select order_by limit", "key",
                        err) ||
        request_scope(document, &query->memory, &query->scope, err) ||
        parse_list(query, document, "group_by", add_key, err) ||
        parse_list(query, document, "select", add_measure, err) ||
        (!json_array_size(json_object_get(document, "select")) &&
         add_measure(query, "count()", err)) ||
        parse_list(query, document, "order_by", add_ordering, err))
        return -1;
    share_samples(query);
    narrow_scope(query);
    return request_limit(document, &query->limit, err);
}

void query_clear(struct query *query)
{
    array_each (measure, &query->measures)
        measure_clear(measure);
    free(query->names.items);
    free(query->keys.items);
    free(query->measures.items);
    free(query->orderings.items);
    arena_clear(&query->memory);
}
