/* tracewell export */
#include <fnmatch.h>
#include <unistd.h>

#include "client/output/display.h"
#include "client/remote/download.h"
#include "client/remote/traces.h"
#include "client/reports/answer.h"

static const struct {
    const char *name, *files;
    bool is_text;
} formats[] = {
    {"original", ""},
    {"text", "*.txt", true},
    {"dat", ""},
    {"perfetto", "*.@(pftrace|perfetto|perfetto-trace)"},
    {"pprof", "*.@(pprof|pb.gz)"},
    {"folded", "*.folded", true},
    {"svg", "*.svg", true},
};

static const char *const narrowing_flags[] = {"type", "where", "from", "to", "task"};

/* By --format, or by the file's name. A trace.dat is a cut if anything narrows it. */
static const char *choose_format(const struct arguments *arguments, const char *path)
{
    if (argument(arguments, "format"))
        return argument(arguments, "format");
    for (size_t i = 0; path && i < COUNT_OF(formats); i++)
        if (fnmatch(formats[i].files, path, FNM_EXTMATCH | FNM_CASEFOLD) == 0)
            return formats[i].name;
    for (size_t i = 0; path && i < COUNT_OF(narrowing_flags); i++)
        if (argument(arguments, narrowing_flags[i]) && fnmatch("*.dat", path, 0) == 0)
            return "dat";
    return "original";
}

static bool is_binary(const char *format)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcmp(formats[i].name, format) == 0)
            return !formats[i].is_text;
    return false;
}

static void warn_of_skipped(struct api *api)
{
    struct curl_header *header;

    if (curl_easy_header(api->curl, "Tracewell-Skipped", 0, CURLH_HEADER, -1, &header))
        return;
    json_t *skipped = json_loads(header->value, 0, nullptr);

    notice_skipped(skipped);
    if (!curl_easy_header(api->curl, "Tracewell-Skipped-Entries", 0, CURLH_HEADER, -1, &header) &&
        strtoull(header->value, nullptr, 10) > json_array_size(skipped))
        notice("warning: %s traces were left out in all", header->value);
    json_decref(skipped);
}

static int export(struct api *api, struct error *err)
{
    const struct arguments *arguments = api->arguments;
    const char *path = argument(arguments, "output"), *format = choose_format(arguments, path);

    if (path && !argument(arguments, "format") &&
        fnmatch("*.@(csv|json|ndjson|jsonl)", path, FNM_EXTMATCH | FNM_CASEFOLD) == 0)
        return fail(err, E_INVALID,
                    "no export is CSV or JSON: use 'tracewell events' with --csv or --json");
    if ((!path || strcmp(path, "-") == 0) && is_binary(format) && isatty(STDOUT_FILENO))
        return fail(err, E_INVALID, "the format %s is binary: give -o FILE, or --format text",
                    format);
    struct api_request request = api_request("GET", "/v1/export");
    char *selector = api_selector(arguments->operands[0]);

    api_add(&request, "traces", selector);
    api_add(&request, "format", format);
    for (size_t i = 0; i < COUNT_OF(narrowing_flags); i++)
        api_add(&request, narrowing_flags[i], argument(arguments, narrowing_flags[i]));
    api_add(&request, "off_cpu", argument(arguments, "off-cpu") ? "1" : nullptr);
    free(selector);
    if (path && strcmp(path, "-") != 0 ? api_download(api, request, path, err)
                                       : api_stream(api, request, api_write_to_file, stdout, err))
        return -1;
    warn_of_skipped(api);
    return 0;
}

const struct command export_command = {
    .name = "export",
    .operands = "TRACES",
    .summary = "Get traces, or a part of them, as a file for other tools",
    .details =
        "Of one trace: original (the default), text, and dat, which is a cut of a trace.dat.\n"
        "Of any traces: perfetto, and their stacks as pprof, folded or svg.\n"
        "A file named *.txt, *.pftrace, *.pprof, *.folded or *.svg needs no --format.\n",
    .examples = "  tracewell export last=1 -o trace.dat && kernelshark trace.dat\n"
                "  tracewell export last=1 --format text | less\n"
                "  tracewell export last=1 --from -10s -t 'sched:*' -o cut.dat\n"
                "  tracewell export 'host=web-*' --from -1m -o web.pftrace\n"
                "  tracewell export service=db --off-cpu --task postgres -o waits.svg\n",
    .flags = (const struct flag[]){{"format", 'f', "FORMAT", "one of those above"},
                                   {"output", 'o', "FILE", "write here and not to standard output"},
                                   SCOPE_FLAGS,
                                   {"task", 0, "GLOB|TID", "only the stacks of these tasks"},
                                   {"off-cpu", 0, nullptr, "the stacks in which tasks waited"},
                                   {}},
    .min_operands = 1,
    .max_operands = 1,
    .run_with_api = export,
};
