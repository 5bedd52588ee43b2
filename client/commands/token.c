/* tracewell token */
#include "client/output/display.h"
#include "client/output/grid.h"
#include "client/remote/api.h"
#include "proto/trace_id.h"

static json_t *describe_wish(const struct arguments *arguments, const char *name)
{
    static const char *const keys[] = {"project", "host", "expires"};
    json_t *wish = json_pack("{so s[]}", "name", json_text(span_of_string(name)), "scopes");

    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (argument(arguments, keys[i]))
            json_object_set_new(wish, keys[i],
                                json_text(span_of_string(argument(arguments, keys[i]))));
    array_each (flag, &arguments->flags) {
        if (strcmp(flag->name, "scope") != 0)
            continue;
        for (const char *scope = flag->value; *(scope += strspn(scope, ", "));
             scope += strcspn(scope, ", "))
            json_array_append_new(json_object_get(wish, "scopes"),
                                  json_text(span_of(scope, strcspn(scope, ", "))));
    }
    return wish;
}

/* Standard output gets the token alone, so that it can go straight into a file. */
static int create(struct api *api, const char *name, struct error *err)
{
    if (!argument(api->arguments, "scope"))
        return fail(err, E_INVALID, "say what the token may do, as in --scope ingest");
    struct api_request request = api_request("POST", "/v1/tokens");
    json_t *wish = describe_wish(api->arguments, name);

    request.body = wish;
    json_t *token = api_call(api, request, err);
    struct buffer text = {};

    if (token && argument(api->arguments, "json")) {
        print_json(api->arguments, token);
    } else if (token) {
        put_plainly(&text, json_object_get(token, "token"));
        puts(buffer_string(&text));
        notice("token %s is for the project %s, and cannot be shown again",
               json_string_at(token, "id"), json_string_at(token, "project"));
    }
    buffer_free(&text);
    json_decref(wish);
    json_decref(token);
    return token ? 0 : -1;
}

/* `keys` ends with NULL. */
static void print_list(struct api *api, json_t *list, const char *heading, const char *const *keys)
{
    bool as_json = argument(api->arguments, "json");
    struct grid grid = {};
    size_t index;
    json_t *item;

    while (keys[grid.column_count])
        grid.column_count++;
    if (!as_json)
        grid_add_words(&grid, heading);
    json_array_foreach (list, index, item) {
        if (as_json)
            print_json(api->arguments, item);
        for (size_t i = 0; !as_json && i < grid.column_count; i++)
            grid_add(&grid, json_object_get(item, keys[i]));
    }
    grid_print(&grid);
}

static int list(struct api *api, const char *unused, struct error *err)
{
    json_t *answer = api_call(api, api_request("GET", "/v1/tokens"), err);

    if (answer)
        print_list(api, json_object_get(answer, "tokens"),
                   "ID NAME PROJECT SCOPES HOST STATE EXPIRES",
                   (const char *[]){"id", "name", "project", "scopes", "host", "state", "expires",
                                    nullptr});
    json_decref(answer);
    return answer ? 0 : -1;
}

static int revoke_one(struct api *api, const char *id, struct error *err)
{
    if (!trace_id_parse(id))
        return fail(err, E_INVALID, "give the token's id, as `tracewell token ls` shows it");
    json_t *answer = api_call(api, api_request("DELETE", "/v1/tokens/%s", id), err);

    if (answer && argument(api->arguments, "json"))
        printf("{\"id\":\"%s\",\"state\":\"revoked\"}\n", id);
    else if (answer)
        printf("Revoked %s\n", id);
    json_decref(answer);
    return answer ? 0 : -1;
}

static int show_audit(struct api *api, const char *unused, struct error *err)
{
    struct api_request request = api_request("GET", "/v1/audit");

    api_add(&request, "limit", argument(api->arguments, "limit"));
    json_t *answer = api_call(api, request, err);

    if (answer)
        print_list(api, json_object_get(answer, "entries"),
                   "TIME PROJECT BY FROM METHOD TARGET ERROR BODY",
                   (const char *[]){"time", "project", "name", "peer", "method", "target", "error",
                                    "body", nullptr});
    json_decref(answer);
    return answer ? 0 : -1;
}

static int run(struct api *api, struct error *err)
{
    static const struct {
        const char *name;
        int operand_count;
        int (*run)(struct api *, const char *operand, struct error *);
    } verbs[] = {
        {"create", 2, create},     {"ls", 1, list},          {"list", 1, list},
        {"revoke", 2, revoke_one}, {"audit", 1, show_audit},
    };
    char **operands = api->arguments->operands;

    for (size_t i = 0; i < COUNT_OF(verbs); i++)
        if (strcmp(verbs[i].name, operands[0]) == 0 &&
            verbs[i].operand_count == api->arguments->operand_count)
            return verbs[i].run(api, operands[1], err);
    return fail(err, E_INVALID, "it takes one of: create NAME, ls, revoke ID, audit");
}

const struct command token_command = {
    .name = "token",
    .operands = "create NAME | ls | revoke ID | audit",
    .summary = "Create, list and revoke tokens, and see what was done with them",
    .details = "Scopes: ingest sends traces; enrol joins a machine to the fleet; read queries;\n"
               "originals downloads captures as they came; control gives the fleet orders and\n"
               "edits traces; admin is all of those, deletes traces and manages tokens;\n"
               "metrics reads /metrics. Revoking a token cuts its open connections.\n",
    .examples =
        "  tracewell token create ci --scope ingest --project kernel --expires 90d >ci.token\n"
        "  tracewell token create dana --scope read,originals\n"
        "  tracewell token revoke 3f9c2a7be01d4c55\n",
    .flags =
        (const struct flag[]){
            {"scope", 's', "SCOPE,...", "what a new token may do", true},
            {"project", 0, "NAME", "its project, if not that of the token in use"},
            {"host", 0, "HOST", "all that it sends is recorded as from this host"},
            {"expires", 0, "WHEN", "after a duration such as 90d, or at an RFC 3339 time"},
            {"limit", 'n', "N", "how many of the newest audit entries to show; default 100"},
            {}},
    .min_operands = 1,
    .max_operands = 2,
    .run_with_api = run,
};
