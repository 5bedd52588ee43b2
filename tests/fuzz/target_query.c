/*
 * Selectors, filters and aggregates, answered from the directory's traces. An input is lines of
 * "KEY TEXT", which spares the fuzzer from keeping JSON well formed.
 */
#include "tests/fuzz/fuzz.h"

static int discard(struct output *output, struct error *err)
{
    json_t *result = ((struct call *)output)->result;

    json_object_set_new(result, "has_flushed", json_true());
    return 0;
}

int call_here(call_fn *function, struct call call, struct error *err)
{
    static struct store *store;

    call.store = store =
        store ?: allocated(store_open((struct store_address){"data"}, STORE_TO_READ, err));
    call.output.drain = discard;
    call.content_type = "application/json";
    call.headers = json_object();
    call.result = json_object();
    int status = function(&call, err);

    if (!status && strcmp(call.content_type, "application/json") == 0 && call.output.buffer.size &&
        !json_object_get(call.result, "has_flushed"))
        assert_is_json(buffer_span(&call.output.buffer));
    buffer_free(&call.output.buffer);
    json_decref(call.headers);
    json_decref(call.result);
    return status;
}

static void add_line(json_t *query, struct span line)
{
    char *text = string_format("%.*s", (int)line.size, line.bytes), *key = strsep(&text, " ");
    json_t *value = json_text(span_of_string(text ?: ""));

    if (strcmp(key, "select") != 0 && !strstr(key, "_by"))
        json_object_set_new(query, key, value);
    else if (json_object_get(query, key))
        json_array_append_new(json_object_get(query, key), value);
    else
        json_object_set_new(query, key, json_pack("[o]", value));
    free(key);
}

void fuzz_query(struct span input)
{
    json_t *query = json_object();
    struct error err;

    for (struct reader r = reader_over(input, ORDER_UNKNOWN); r.left;)
        add_line(query, read_line(&r));
    if (call_here(answer_query, (struct call){.body = query}, &err))
        assert(err.code != E_INTERNAL && err.code != E_DAMAGED);
    json_decref(query);
}
