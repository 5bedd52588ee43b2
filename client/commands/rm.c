/* tracewell rm */
#include "client/output/display.h"
#include "client/remote/traces.h"
#include "proto/trace_id.h"

static int add_matches(struct api *api, const char *operand, json_t *doomed, struct error *err)
{
    json_t *traces = *operand ? api_list_traces(api, operand, INT32_MAX, err) : json_array(),
           *trace;
    size_t count = json_array_size(traces), index;
    int status = traces ? 0 : -1;

    if (traces && !count)
        status = fail(err, E_NOT_FOUND, "no trace matches \"%s\"", operand);
    if (count > 1 && !argument(api->arguments, "all"))
        status = fail(err, E_INVALID, "%zu traces match \"%s\": add --all to delete them all",
                      count, operand);
    json_array_foreach (traces, index, trace)
        json_object_set(doomed, json_string_at(trace, "id"), trace);
    json_decref(traces);
    return status;
}

/* One that has gone since it was listed, perhaps by a try whose answer was lost, is as good. */
static int remove_trace(struct api *api, uint64_t id, struct error *err)
{
    json_t *answer = api_call(api, api_request("DELETE", "/v1/traces/" TRACE_ID_FORMAT, id), err);

    json_decref(answer);
    return answer || err->code == E_NOT_FOUND ? 0 : -1;
}

/* Nothing is deleted unless every operand is good. */
static int remove_traces(struct api *api, struct error *err)
{
    json_t *doomed = json_object(), *trace;
    const char *id;
    int status = 0;

    for (char **operand = api->arguments->operands; *operand && !status; operand++)
        status = add_matches(api, *operand, doomed, err);
    json_object_foreach (doomed, id, trace) {
        if (status || (status = remove_trace(api, trace_id_parse(id), err)))
            break;
        if (argument(api->arguments, "json"))
            print_json(api->arguments, trace);
        else
            printf("deleted " TRACE_ID_FORMAT "\n", trace_id_parse(id));
    }
    json_decref(doomed);
    return status;
}

const struct command rm_command = {
    .name = "rm",
    .operands = "TRACE...",
    .summary = "Delete traces",
    .examples = "  tracewell rm 3f9c2a7be01d4c55\n"
                "  tracewell rm --all 'branch=old-*,age>30d'\n",
    .flags =
        (const struct flag[]){{"all", 'a', nullptr, "let a selector match more than one trace"},
                              {}},
    .min_operands = 1,
    .max_operands = INT32_MAX,
    .run_with_api = remove_traces,
};
