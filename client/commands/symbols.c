/* tracewell symbols */
#include "client/output/display.h"
#include "client/remote/traces.h"
#include "client/symbols/courier.h"
#include "proto/trace_id.h"

static int add_file(struct courier *courier, const char *path, json_t *added, struct error *err)
{
    struct elf_file file;

    if (elf_file_open(&file, path, err))
        return fail_within(err, "%s", path);
    struct symbol_key key = file.key;
    char *whole_path = *key.text ? realpath(path, nullptr) : nullptr;

    if (!whole_path) {
        elf_file_close(&file);
        return fail(err, E_BAD_CAPTURE, "%s has no build id, so no trace can refer to it", path);
    }
    courier_send_binary(courier, &key, &file, whole_path);
    json_array_append_new(
        added, json_pack("{ss so}", "build_id", key.text, "path", json_text(span_of_string(path))));
    free(whole_path);
    return 0;
}

/* A token that may only send, as a CI job's, cannot see the traces, and has none to wait for. */
static int await_indexing(struct api *api, struct error *err)
{
    json_t *traces = api_list_traces(api, "state=indexing", INT32_MAX, err), *trace;
    size_t index;

    json_array_foreach (traces, index, trace)
        json_decref(api_await_trace(api, trace_id_parse(json_string_at(trace, "id")), err));
    json_decref(traces);
    return traces || err->code == E_FORBIDDEN ? 0 : -1;
}

static int add(struct api *api, struct error *err)
{
    char **operands = api->arguments->operands;

    if (strcmp(operands[0], "add") != 0)
        return fail(err, E_INVALID, "usage: tracewell symbols add FILE...");
    struct courier *courier = courier_new(&api->remote);
    json_t *added = json_array(), *entry;
    int status = EXIT_SUCCESS;
    size_t index;

    for (char **path = operands + 1; *path; path++)
        if (add_file(courier, *path, added, err))
            status = report_error("symbols", err);
    if (courier_finish(courier, err) || await_indexing(api, err)) {
        json_array_clear(added);
        status = -1;
    }
    json_array_foreach (added, index, entry) {
        if (argument(api->arguments, "json"))
            print_json(api->arguments, entry);
        else
            printf("%s  %s\n", json_string_at(entry, "build_id"), json_string_at(entry, "path"));
    }
    json_decref(added);
    return status;
}

const struct command symbols_command = {
    .name = "symbols",
    .operands = "add FILE...",
    .summary = "Give the server the symbols of binaries, for earlier traces and later ones",
    .details =
        "A FILE is an executable, a library, a vmlinux or a separate debug file, with a build id.\n"
        "Only its function names and unwinding tables are sent.\n",
    .examples = "  tracewell symbols add build/server build/*.so\n"
                "  tracewell symbols add /usr/lib/debug/boot/vmlinux-6.1.0-18-amd64\n",
    .min_operands = 2,
    .max_operands = INT32_MAX,
    .run_with_api = add,
};
