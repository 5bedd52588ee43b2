#include "server/api/routes.h"

#include <event2/http.h>
#include <event2/keyvalq_struct.h>

#include "proto/description.h"
#include "proto/trace_id.h"
#include "server/access/audit.h"

enum { AUDITED_BODY_MAX_BYTES = 16 << 10 };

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

    request->name = allocated(evhttp_uridecode(encoded, false, nullptr));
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
    struct span variable = {};
    char others[64] = "";

    for (const struct route *route = routes; route->method && !request->route; route++) {
        if (!path_matches(route->pattern, path, &variable))
            continue;
        if (strcmp(route->method, exchange->method) == 0)
            request->route = route;
        snprintf(others + strlen(others), sizeof others - strlen(others), " %s", route->method);
    }
    if ((!request->route || request->route->scopes != OPEN_TO_ALL) &&
        access_identify(request->server, json_string_at(exchange->headers, "authorization"),
                        &request->caller, err))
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
    static const char *const switches[] = {"wait", "follow", "off_cpu"};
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

/* An export is of the original unless it says otherwise. A cut has its raw bytes and symbols. */
static bool wants_original(const struct request *request)
{
    call_fn *worker = request->route->worker;
    const char *format = json_string_at(request->parameters, "format") ?: "original";

    return (worker == export_trace || worker == export_selection) &&
           (strcmp(format, "original") == 0 || strcmp(format, "dat") == 0);
}

static int check_scopes(const struct request *request, struct error *err)
{
    unsigned scopes = wants_original(request) ? SCOPE_ORIGINALS : request->route->scopes;

    return scopes == OPEN_TO_ALL ? 0 : access_require(&request->caller, scopes, err);
}

static bool is_audited(const struct request *request)
{
    const struct route *route = request->route;

    return wants_original(request) || (strcmp(route->method, "GET") != 0 &&
                                       route->scopes & (SCOPE_ENROL | SCOPE_CONTROL | SCOPE_ADMIN));
}

/* This is before the loop can send the response. `err` is NULL if the request was carried out. */
static void audit(const struct request *request, const struct error *err)
{
    const struct exchange *exchange = request->exchange;

    audit_record(request->server, request->caller.project.name, true,
                 json_pack("{so ss ss ss so sO* ss*}", "token",
                           json_sprintf(TRACE_ID_FORMAT, request->caller.token), "name",
                           request->caller.name, "peer", exchange_peer(exchange), "method",
                           exchange->method, "target", json_text(buffer_span(&exchange->target)),
                           "body",
                           exchange->body.size <= AUDITED_BODY_MAX_BYTES ? request->body : nullptr,
                           "error", err ? error_name(err->code) : nullptr));
}

static int dispatch(struct request *request, struct error *err)
{
    const struct route *route = request->route;
    int status = 0;

    if (request->server->is_stopping)
        return fail(err, E_UNAVAILABLE, "the server is stopping");
    if (route->body == JSON_BODY && !(request->body = json_parse_object(
                                          buffer_span(&request->exchange->body), "the body", err)))
        return -1;
    if (request->server->cluster && strstr(route->pattern, "/fleet/"))
        status = run_fleet_route_in_cluster(request, err);
    else if (route->front)
        status = route->front(request, err);
    else
        relay_start(request);
    if (is_audited(request))
        audit(request, status ? err : nullptr);
    return status;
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

    lease_free(request->lease);
    if (request->on_end)
        request->on_end(request);
    relay_free(request->relay);
    upload_free(request->upload);
    free(request->name);
    json_decref(request->parameters);
    json_decref(request->body);
    free(request);
}

static void on_lapse(void *exchange, const struct error *why)
{
    exchange_fail(exchange, why);
}

void route_request(void *server, struct exchange *exchange)
{
    static const struct exchange_handler gathering = {nullptr, on_complete, on_drained, on_close},
                                         streaming = {on_body, on_complete, on_drained, on_close};
    struct request *request = exchange->state = allocate(1, sizeof *request);
    char *query = string_copy(buffer_string(&exchange->target)), *path = strsep(&query, "?");
    struct error err;

    *request = (struct request){server, exchange, .parameters = json_object()};
    bool failed = find_route(request, path, &err) || read_parameters(request, query ?: "", &err) ||
                  check_scopes(request, &err);
    bool is_streamed = !failed && request->route->body == STREAMED_BODY;

    free(path);
    request->lease = lease_new(server, &request->caller, on_lapse, exchange);
    exchange->handler = is_streamed ? &streaming : &gathering;
    if (failed || (is_streamed && dispatch(request, &err)))
        exchange_fail(exchange, &err);
}

struct catalog *request_begin(struct request *request, enum transaction transaction)
{
    struct catalog *catalog = request->server->store->catalog;

    catalog_begin(catalog, transaction);
    catalog_confine(catalog, request->caller.project.name);
    return catalog;
}

int request_end(struct request *request, struct error *err)
{
    catalog_confine(request->server->store->catalog, nullptr);
    return catalog_end(request->server->store->catalog, err);
}

void request_reply(struct request *request, int status, json_t *document)
{
    const char *integers = json_string_at(request->parameters, "int64");
    struct buffer text = {};

    if (document) {
        put_json(&text, document, integers && strcmp(integers, "string") == 0);
        put_byte(&text, '\n');
    }
    exchange_send(request->exchange, status, document ? "application/json" : nullptr, nullptr,
                  buffer_span(&text));
    buffer_free(&text);
    json_decref(document);
}
