/* Issuing, listing and revoking tokens. */
#include "server/api/routes.h"

#include <stdio.h>

#include "base/clock.h"
#include "proto/trace_id.h"

#define PROJECT_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789_-"

static json_t *time_or_null(int64_t ns)
{
    return ns ? json_time(ns) : json_null();
}

static json_t *describe_grant(const struct grant *grant)
{
    bool has_expired = grant->expires_ns && grant->expires_ns <= clock_now_ns(CLOCK_REALTIME);

    return json_pack("{so ss ss so ss? ss so so so}", "id",
                     json_sprintf(TRACE_ID_FORMAT, grant->token), "name", grant->name, "project",
                     grant->project.name, "scopes", scopes_describe(grant->scopes), "host",
                     *grant->host ? grant->host : nullptr, "state",
                     grant->revoked_ns ? "revoked"
                     : has_expired     ? "expired"
                                       : "active",
                     "created", time_or_null(grant->created_ns), "expires",
                     time_or_null(grant->expires_ns), "revoked", time_or_null(grant->revoked_ns));
}

/* Leaves `out` alone if the body has no such key. */
static int read_word(json_t *body, const char *key, const char *characters, char *out, size_t size,
                     struct error *err)
{
    const char *word = json_string_at(body, key) ?: "";

    if (!json_object_get(body, key))
        return 0;
    if (!*word || word[strspn(word, characters)] || strlen(word) >= size)
        return fail(err, E_INVALID, "%s must be 1 to %zu of the characters %s", key, size - 1,
                    characters);
    snprintf(out, size, "%s", word);
    return 0;
}

static int read_expiry(json_t *body, struct grant *grant, struct error *err)
{
    const char *text = json_string_at(body, "expires") ?: "";
    int64_t ns;

    if (!json_object_get(body, "expires"))
        return 0;
    if (parse_duration(text, &ns))
        ns = time_add(grant->created_ns, ns);
    else if (!parse_rfc3339(text, &ns))
        return fail(err, E_INVALID, "expires must be a duration such as 90d, or an RFC 3339 time");
    grant->expires_ns = ns;
    return ns > grant->created_ns ? 0 : fail(err, E_INVALID, "expires must be in the future");
}

static int read_grant(json_t *body, struct grant *grant, struct error *err)
{
    static const char letters[] = PROJECT_CHARACTERS ".ABCDEFGHIJKLMNOPQRSTUVWXYZ";

    if (json_check_keys(body, "name scopes project host expires", "key", err) ||
        read_word(body, "name", letters, grant->name, sizeof grant->name, err) ||
        read_word(body, "host", letters, grant->host, sizeof grant->host, err) ||
        read_word(body, "project", PROJECT_CHARACTERS, grant->project.name,
                  sizeof grant->project.name, err) ||
        scopes_parse(json_object_get(body, "scopes"), &grant->scopes, err) ||
        read_expiry(body, grant, err))
        return -1;
    return *grant->name ? 0 : fail(err, E_INVALID, "a token needs a name");
}

/* Nobody gives more than they have, or for longer. */
static int check_is_within(const struct grant *grant, const struct grant *giver, struct error *err)
{
    unsigned beyond = grant->scopes & ~giver->scopes;

    if (giver->token != OPERATOR_TOKEN && strcmp(grant->project.name, giver->project.name) != 0)
        return fail(err, E_FORBIDDEN, "only the server's admin.token can act in another project");
    if (giver->expires_ns && grant->expires_ns > giver->expires_ns)
        return fail(err, E_FORBIDDEN, "a token cannot outlast the one that creates it");
    if (*giver->host && strcmp(grant->host, giver->host) != 0)
        return fail(err, E_FORBIDDEN, "a token for one host cannot create one for another");
    return beyond ? access_require(giver, beyond, err) : 0;
}

int create_token(struct request *request, struct error *err)
{
    struct grant grant = request->caller;
    struct buffer text = {};

    *grant.name = 0;
    grant.created_ns = clock_now_ns(CLOCK_REALTIME);
    bool failed = read_grant(request->body, &grant, err) ||
                  check_is_within(&grant, &request->caller, err) ||
                  access_issue(request->server, &grant, &text, err);

    if (!failed) {
        json_t *answer = describe_grant(&grant);

        json_object_set(request->body, "id", json_object_get(answer, "id")); /* for the audit log */
        json_object_set_new(answer, "token", json_string(buffer_string(&text)));
        request_reply(request, 201, answer);
    }
    buffer_free(&text);
    return failed ? -1 : 0;
}

/* The operator administers every project. */
static const char *administered_project(const struct request *request)
{
    return request->caller.token == OPERATOR_TOKEN ? nullptr : request->caller.project.name;
}

static struct catalog *begin_administration(struct request *request)
{
    struct catalog *catalog = request_begin(request, TO_READ);

    catalog_confine(catalog, administered_project(request));
    return catalog;
}

int list_tokens(struct request *request, struct error *err)
{
    struct grants grants = {};
    json_t *tokens = json_array();

    catalog_list_grants(begin_administration(request), false, &grants);
    int status = request_end(request, err);

    array_each (grant, &grants)
        json_array_append_new(tokens, describe_grant(grant));
    if (!status)
        request_reply(request, 200, json_pack("{sO}", "tokens", tokens));
    json_decref(tokens);
    free(grants.items);
    return status;
}

int revoke_token(struct request *request, struct error *err)
{
    uint64_t token = trace_id_parse(request->name);

    if (token == OPERATOR_TOKEN)
        return fail(err, E_INVALID, "to replace admin.token, delete that file and restart");
    if (!token)
        return fail(err, E_NOT_FOUND, "there is no token \"%s\": an id has 16 hexadecimal digits",
                    request->name);
    if (access_revoke(request->server, administered_project(request), token, err))
        return -1;
    request_reply(request, 204, nullptr);
    return 0;
}

int show_caller(struct request *request, struct error *err)
{
    request_reply(request, 200, describe_grant(&request->caller));
    return 0;
}

int list_audit(struct request *request, struct error *err)
{
    int64_t limit = 100, before = INT64_MAX;

    if (parameters_page(request->parameters, 10000, &limit, &before, err))
        return -1;
    json_t *entries = catalog_list_audit_entries(begin_administration(request), before, limit);
    json_t *last = json_array_get(entries, limit - 1);
    int status = request_end(request, err);

    if (!status)
        request_reply(request, 200,
                      json_pack("{sO so?}", "entries", entries, "next",
                                last ? json_sprintf("%" PRId64, json_integer_at(last, "sequence"))
                                     : nullptr));
    json_decref(entries);
    return status;
}
