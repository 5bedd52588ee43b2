#include "query/request.h"

int request_text(json_t *request, const char *key, const char **text, struct error *err)
{
    json_t *value = json_object_get(request, key);

    *text = json_string_value(value);
    if (value && !*text && !json_is_null(value))
        return fail(err, E_INVALID, "%s must be a string", key);
    return 0;
}

static int request_time(json_t *request, const char *key, struct arena *arena, const char **text,
                        struct error *err)
{
    json_t *value = json_object_get(request, key);
    struct buffer number = {};

    if (!json_is_integer(value))
        return request_text(request, key, text, err)
                   ? fail(err, E_INVALID, "%s must be a string or an integer", key)
                   : 0;
    put_signed_decimal(&number, json_integer_value(value));
    *text = arena_copy(arena, number.bytes, number.size);
    buffer_free(&number);
    return 0;
}

int request_scope(json_t *request, struct arena *arena, struct scope *scope, struct error *err)
{
    *scope = (struct scope){};
    bool failed = request_text(request, "traces", &scope->traces, err) ||
                  request_text(request, "type", &scope->type, err) ||
                  request_text(request, "where", &scope->where, err) ||
                  request_time(request, "from", arena, &scope->from, err) ||
                  request_time(request, "to", arena, &scope->to, err);

    return failed ? -1 : 0;
}

int request_limit(json_t *request, int64_t *limit, struct error *err)
{
    json_t *value = json_object_get(request, "limit");

    *limit = value && !json_is_null(value) ? json_integer_value(value) : INT64_MAX;
    return *limit > 0 ? 0 : fail(err, E_INVALID, "limit must be a positive integer");
}

void put_answer_start(struct buffer *out, const char *const *columns, size_t count)
{
    put_string(out, "{\"columns\":[");
    for (size_t i = 0; i < count; i++) {
        put_string(out, i ? "," : "");
        put_json_string(out, span_of_string(columns[i]));
    }
    put_string(out, "],\"rows\":[");
}

void put_answer_end(struct buffer *out, const struct scan *scan, json_t *stats, bool quote_integers)
{
    put_string(out, "],\"loss\":");
    put_json(out, scan->loss, quote_integers);
    put_string(out, ",\"skipped\":");
    put_json(out, scan->skipped, quote_integers);
    put_string(out, ",\"stats\":");
    put_json(out, stats, quote_integers);
    put_string(out, "}\n");
    json_decref(stats);
}
