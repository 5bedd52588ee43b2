#include "server/api/routes.h"

#include <event2/http.h>
#include <event2/keyvalq_struct.h>

#include "proto/description.h"
#include "proto/trace_id.h"
#include "server/downlink.h"
#include "server/identity.h"

static front_fn report_health, accept_frames;

#define EXPORT_PARAMETERS "format type where from to"
#define UPLOAD_PARAMETERS "name host label wait"

// clang-format off
const struct route routes[] = {
    {"GET",    "/healthz",             "",                    report_health, .access = OPEN_TO_ALL},
    {"GET",    "/v1/ingest",           "",                    accept_frames},
    {"POST",   "/v1/traces",           UPLOAD_PARAMETERS,     start_upload, show_upload, STREAMED_BODY},
    {"PUT",    "/v1/traces",           UPLOAD_PARAMETERS,     start_upload, show_upload, STREAMED_BODY},
    {"POST",   "/v1/traces/NAME",      UPLOAD_PARAMETERS,     start_upload, show_upload, STREAMED_BODY},
    {"PUT",    "/v1/traces/NAME",      UPLOAD_PARAMETERS,     start_upload, show_upload, STREAMED_BODY},
    {"GET",    "/v1/traces",           "select limit cursor", NULL, list_traces},
    {"GET",    "/v1/traces/ID",        "wait",                NULL, show_trace},
    {"PATCH",  "/v1/traces/ID",        "",                    edit_trace, show_trace, JSON_BODY},
    {"DELETE", "/v1/traces/ID",        "",                    delete_trace},
    {"GET",    "/v1/traces/ID/types",  "type",                NULL, list_types},
    {"GET",    "/v1/traces/ID/events", "type where from to limit cursor format follow", NULL, list_events},
    {"GET",    "/v1/traces/ID/export", EXPORT_PARAMETERS,     NULL, export_trace},
    {"POST",   "/v1/query",            "",                    NULL, answer_query, JSON_BODY},
    {"GET",    "/v1/tables",           "",                    NULL, list_tables},
    {"GET",    "/v1/export",           "traces " EXPORT_PARAMETERS, NULL, export_selection},
    {"POST",   "/v1/sql",              "",                    NULL, answer_sql, JSON_BODY},
    {"GET",    "/v1/reports",          "",                    NULL, list_reports},
    {"POST",   "/v1/reports/NAME",     "",                    NULL, answer_report, JSON_BODY},
    {"POST",   "/v1/timeline",         "",                    NULL, answer_timeline, JSON_BODY},
    {"POST",   "/v1/fleet/heartbeat",  "",                    take_heartbeat, NULL, JSON_BODY},
    {"GET",    "/v1/fleet/agents",     "select",              list_agents},
    {"DELETE", "/v1/fleet/agents/NAME", "",                   forget_agent},
    {"GET",    "/v1/fleet/orders",     "",                    list_orders},
    {"POST",   "/v1/fleet/orders",     "",                    place_order, NULL, JSON_BODY},
    {"DELETE", "/v1/fleet/orders/NAME", "",                   withdraw_order},
    {"POST",   "/v1/fleet/snapshots",  "",                    take_snapshot, NULL, JSON_BODY},
    {"GET",    "/assets/NAME",         "",                    serve_page, .access = OPEN_TO_ALL},
    {"GET",    "/",                    "",                    serve_page, .access = OPEN_TO_ALL},
    {0},
};
// clang-format on

static int report_health(struct request *request, struct error *err)
{
    json_t *health = json_pack("{ss}", "status", "ok");

    exchange_reply(request->exchange, 200, health, NULL);
    json_decref(health);
    return 0;
}

static int accept_frames(struct request *request, struct error *err)
{
    const char *protocol = json_string_at(request->exchange->headers, "upgrade");

    if (!protocol || strcmp(protocol, FRAME_UPGRADE) != 0)
        return fail(err, E_INVALID, "this route needs the header \"Upgrade: " FRAME_UPGRADE "\"");
    downlink_open(request->server, exchange_upgrade(request->exchange, FRAME_UPGRADE));
    return 0;
}

/* A slash may trail. `variable` gets the component that stands for ID or NAME. */
static bool path_matches(const char *pattern, const char *path, struct span *variable)
{
    while (*pattern == '/' && *path == '/') {
        size_t expected = strcspn(++pattern, "/"), given = strcspn(++path, "/");

        if (*pattern >= 'A' && *pattern <= 'Z' && given)
            *variable = span_of(path, given);
        else if (!span_equal(span_of(pattern, expected), span_of(path, given)))
            return false;
        pattern += expected;
        path += given;
    }
    return !*pattern && (!*path || strcmp(path, "/") == 0);
}

static int read_variable(struct request *request, struct span variable, struct error *err)
{
    char *encoded = string_format("%.*s", (int)variable.size, variable.bytes);
    bool is_id = strstr(request->route->pattern, "ID");

    request->name = allocated(evhttp_uridecode(encoded, false, NULL));
    free(encoded);
    if (is_id && !(request->trace = trace_id_parse(request->name)))
        return fail(err, E_NOT_FOUND, "there is no trace \"%s\": an id has 16 hexadecimal digits",
                    request->name);
    return 0;
}

/* Only a caller with a token learns which routes exist. */
static int find_route(struct request *request, const char *path, struct error *err)
{
    const struct exchange *exchange = request->exchange;
    struct span variable = {0};
    char others[64] = "";

    for (const struct route *route = routes; route->method && !request->route; route++) {
        if (!path_matches(route->pattern, path, &variable))
            continue;
        if (strcmp(route->method, exchange->method) == 0)
            request->route = route;
        snprintf(others + strlen(others), sizeof others - strlen(others), " %s", route->method);
    }
    if ((!request->route || request->route->access == NEEDS_TOKEN) &&
        identity_authorize(request->server->identity,
                           json_string_at(exchange->headers, "authorization"), err))
        return -1;
    if (!request->route && *others)
        return fail(err, E_METHOD, "%s does not take %s, only:%s", path, exchange->method, others);
    if (!request->route)
        return fail(err, E_NOT_FOUND, "there is no route %s", path);
    return strpbrk(request->route->pattern, "IN") ? read_variable(request, variable, err) : 0;
}

static int add_parameter(json_t *parameters, const char *name, const char *value, struct error *err)
{
    if (strcmp(name, "label") == 0) {
        if (!json_object_get(parameters, name))
            json_object_set_new(parameters, name, json_object());
        return description_add_label(json_object_get(parameters, name), value, err);
    }
    if (json_object_get(parameters, name))
        return fail(err, E_INVALID, "parameter \"%s\" is given twice", name);
    if (json_object_set_new(parameters, name, json_string(value)))
        return fail(err, E_INVALID, "parameter \"%s\" is not valid UTF-8", name);
    return 0;
}

/* What every route takes, and what has the same values wherever it occurs. */
static int check_parameters(const struct request *request, struct error *err)
{
    static const char *const switches[] = {"wait", "follow"};
    const char *known = request->route->parameters,
               *integers = json_string_at(request->parameters, "int64");
    char *all = string_format("%s%sint64", known, *known ? " " : "");
    int status = json_check_keys(request->parameters, all, "parameter", err);

    free(all);
    if (!status && integers && strcmp(integers, "string") != 0 && strcmp(integers, "number") != 0)
        return fail(err, E_INVALID, "int64 must be string or number");
    for (size_t i = 0; i < COUNT_OF(switches) && !status; i++) {
        const char *value = json_string_at(request->parameters, switches[i]);

        if (value && strcmp(value, "0") != 0 && strcmp(value, "1") != 0)
            return fail(err, E_INVALID, "%s must be 0 or 1", switches[i]);
    }
    return status;
}

static int read_parameters(struct request *request, const char *query, struct error *err)
{
    struct evkeyvalq pairs;
    struct evkeyval *pair;
    int status = 0;

    if (strstr(query, "%00") || evhttp_parse_query_str(query, &pairs))
        return fail(err, E_INVALID, "the query string is not of the form name=value&name=value");
    TAILQ_FOREACH (pair, &pairs, next)
        status = status ? status : add_parameter(request->parameters, pair->key, pair->value, err);
    evhttp_clear_headers(&pairs);
    return status ? status : check_parameters(request, err);
}

static void on_body(struct exchange *exchange, struct span piece)
{
    upload_on_body(((struct request *)exchange->state)->upload, piece);
}

static int dispatch(struct request *request, struct error *err)
{
    const struct route *route = request->route;

    if (route->body == JSON_BODY && !(request->body = json_parse_object(
                                          buffer_span(&request->exchange->body), "the body", err)))
        return -1;
    if (route->front)
        return route->front(request, err);
    relay_start(request);
    return 0;
}

static void on_complete(struct exchange *exchange)
{
    struct request *request = exchange->state;
    struct error err;

    if (request->upload)
        upload_on_complete(request->upload);
    else if (dispatch(request, &err))
        exchange_fail(exchange, &err);
}

static void on_drained(struct exchange *exchange)
{
    relay_on_drained(((struct request *)exchange->state)->relay);
}

static void on_close(struct exchange *exchange)
{
    struct request *request = exchange->state;

    relay_free(request->relay);
    upload_free(request->upload);
    free(request->name);
    json_decref(request->parameters);
    json_decref(request->body);
    free(request);
}

void route_request(void *server, struct exchange *exchange)
{
    static const struct exchange_handler gathering = {NULL, on_complete, on_drained, on_close},
                                         streaming = {on_body, on_complete, on_drained, on_close};
    struct request *request = exchange->state = allocate(1, sizeof *request);
    char *query = (char *)buffer_string(&exchange->target), *path = strsep(&query, "?");
    struct error err;

    *request = (struct request){server, exchange, .parameters = json_object()};
    bool failed =
        find_route(request, path, &err) || read_parameters(request, query ? query : "", &err);
    bool is_streamed = !failed && request->route->body == STREAMED_BODY;

    exchange->handler = is_streamed ? &streaming : &gathering;
    if (failed || (is_streamed && dispatch(request, &err)))
        exchange_fail(exchange, &err);
}
