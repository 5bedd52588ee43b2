/* tracewell views */
#include <unistr.h>

#include "client/output/display.h"
#include "client/remote/traces.h"
#include "client/reports/answer.h"
#include "client/views/script.h"

/* Where the engine finds the files. The caller frees it. */
static char *engine_root(const struct dialect *dialect, const char *given, const char *servers,
                         struct error *err)
{
    const char *root = given ?: servers;
    size_t size = strlen(root);

    if (!size || strpbrk(root, "*?[]{}\\") || u8_check((const uint8_t *)root, size)) {
        error_set(err, E_INVALID,
                  "an engine would not take \"%s\" for a plain path: give another with --root",
                  root);
        return nullptr;
    }
    size -= root[size - 1] == '/';
    if (!given && strncmp(root, "s3:", 3) == 0)
        return string_format("%s%s", dialect->s3_scheme, root + 3);
    return string_format("%s%.*s", *root == '/' ? dialect->file_scheme : "", (int)size, root);
}

static void warn_of_gaps(json_t *tables)
{
    json_t *trace;
    size_t index;

    json_array_foreach (json_object_get(tables, "traces"), index, trace) {
        const char *state = json_string_at(trace, "state") ?: "";

        if (strcmp(state, "ready") != 0)
            notice("warning: trace %s is %s: its latest events may not be in the views",
                   json_string_at(trace, "id"), state);
        if (json_array_size(json_object_get(trace, "loss")))
            notice("warning: trace %s has lost data: see traces.loss", json_string_at(trace, "id"));
    }
    notice_skipped(json_object_get(tables, "skipped"));
}

static int print_script(const struct dialect *dialect, const char *given_root, json_t *tables,
                        struct error *err)
{
    struct buffer sql = {};

    warn_of_gaps(tables);
    if (!json_array_size(json_object_get(tables, "traces")))
        return fail(err, E_NOT_FOUND, "no trace that can be read matches");
    if (!json_array_size(json_object_get(tables, "files")))
        return fail(err, E_NOT_FOUND, "the traces have no such events in their tables");
    char *root = engine_root(dialect, given_root, json_string_at(tables, "root") ?: "", err);

    if (!root)
        return -1;
    put_views(&sql, dialect, root, tables);
    fputs(buffer_string(&sql), stdout);
    buffer_free(&sql);
    free(root);
    return 0;
}

static int print_views(struct api *api, struct error *err)
{
    const struct arguments *arguments = api->arguments;
    const struct dialect *dialect = dialect_named(arguments->operands[0]);

    if (!dialect)
        return fail(err, E_INVALID, "\"%s\" is neither spark nor duckdb", arguments->operands[0]);
    struct api_request request = api_request("GET", "/v1/tables");
    char *selector = api_selector(arguments->operands[1] ?: "");

    api_add(&request, "select", selector);
    api_add(&request, "type", argument(arguments, "type"));
    json_t *tables = api_call(api, request, err);
    int status = tables ? print_script(dialect, argument(arguments, "root"), tables, err) : -1;

    json_decref(tables);
    free(selector);
    return status;
}

const struct command views_command = {
    .name = "views",
    .operands = "spark|duckdb [TRACES]",
    .summary = "Print SQL views with which Spark or DuckDB reads the tables in place",
    .details =
        "There is a view for each event type, such as sched_sched_switch, and one called traces.\n"
        "They name the files of this moment: print them again for each job.\n",
    .examples = "  tracewell views duckdb service=db > views.sql && duckdb -init views.sql\n"
                "  tracewell views spark -t 'sched:*' > views.sql && spark-sql -i views.sql\n",
    .flags =
        (const struct flag[]){
            {"type", 't', "GLOB", "only these event types, such as 'sched:*'"},
            {"root", 0, "PATH", "where the engine sees the data directory or the bucket's prefix"},
            {}},
    .min_operands = 1,
    .max_operands = 2,
    .run_with_api = print_views,
};
