#include "client/remote/traces.h"

#include "proto/trace_id.h"

enum { LIST_PAGE = 1000 };

char *api_selector(const char *operand)
{
    bool is_name = *operand && !trace_id_parse(operand) && !strpbrk(operand, "=<>,");

    return string_format("%s%s", is_name ? "name=" : "", operand);
}

json_t *api_list_traces(struct api *api, const char *operand, size_t limit, struct error *err)
{
    char *selector = api_selector(operand);
    json_t *traces = json_array(), *page = nullptr;

    do {
        struct api_request request = api_request("GET", "/v1/traces?limit=%zu",
                                                 MIN(limit - json_array_size(traces), LIST_PAGE));

        api_add(&request, "select", selector);
        api_add(&request, "cursor", json_string_at(page, "next"));
        json_decref(page);
        page = api_call(api, request, err);
        json_array_extend(traces, json_object_get(page, "traces"));
    } while (json_string_at(page, "next") && json_array_size(traces) < limit);
    if (!page) {
        json_decref(traces);
        traces = nullptr;
    }
    json_decref(page);
    free(selector);
    return traces;
}

uint64_t api_find_trace(struct api *api, const char *operand, struct error *err)
{
    uint64_t id = trace_id_parse(operand);
    json_t *traces = id ? nullptr : api_list_traces(api, operand, 2, err);

    if (json_array_size(traces) == 1)
        id = trace_id_parse(json_string_at(json_array_get(traces, 0), "id"));
    if (traces && !id)
        error_set(err, E_NOT_FOUND,
                  json_array_size(traces)
                      ? "more than one trace matches \"%s\": give an id, or add last=1"
                      : "no trace matches \"%s\"",
                  operand);
    json_decref(traces);
    return id;
}

json_t *api_await_trace(struct api *api, uint64_t id, struct error *err)
{
    struct api_request request = api_request("GET", "/v1/traces/" TRACE_ID_FORMAT "?wait=1", id);

    request.repeat = REPEAT_AS_WAIT;
    return api_call(api, request, err);
}
