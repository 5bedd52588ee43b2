#include "server/access/access.h"

#include <openssl/rand.h>
#include <stdio.h>

#include "base/clock.h"
#include "proto/trace_id.h"
#include "server/access/identity.h"

static const char *const scope_names[] = {"ingest",  "enrol", "read",   "originals",
                                          "control", "admin", "metrics"};

static const struct error revoked = {E_UNAUTHORIZED, "the token has been revoked"},
                          expired = {E_UNAUTHORIZED, "the token has expired"};

struct lease {
    uint64_t token;
    const struct error *why;
    struct event *lapse;
    lease_lapse_fn *on_lapse;
    void *context;
    LIST_ENTRY(lease) link;
};

int scopes_parse(const json_t *names, unsigned *scopes, struct error *err)
{
    size_t index;
    json_t *name;

    *scopes = 0;
    json_array_foreach (names, index, name) {
        size_t bit = 0;

        while (strcmp(scope_names[bit], json_string_value(name) ?: "") != 0)
            if (++bit == COUNT_OF(scope_names))
                return fail(err, E_INVALID,
                            "unknown scope \"%s\" (known: ingest, enrol, read, originals, control,"
                            " admin, metrics)",
                            json_string_value(name) ?: "");
        *scopes |= 1U << bit;
    }
    if (*scopes & SCOPE_ADMIN)
        *scopes |= SCOPE_ADMIN - 1;
    return *scopes ? 0 : fail(err, E_INVALID, "scopes must be a list of at least one name");
}

json_t *scopes_describe(unsigned scopes)
{
    json_t *names = json_array();

    for (size_t bit = 0; bit < COUNT_OF(scope_names); bit++)
        if (scopes & 1U << bit)
            json_array_append_new(names, json_string(scope_names[bit]));
    return names;
}

/* A secret is random and long, so a plain hash protects it. */
static struct span hash_secret(const struct token *token, uint8_t hash[SHA256_DIGEST_LENGTH])
{
    return span_of(SHA256(token->secret, sizeof token->secret, hash), SHA256_DIGEST_LENGTH);
}

static int find_grant(struct catalog *catalog, const struct token *token, struct grant *grant,
                      struct error *err)
{
    uint8_t hash[SHA256_DIGEST_LENGTH];

    catalog_begin(catalog, TO_READ);
    bool found = catalog_find_grant(catalog, hash_secret(token, hash), grant);

    if (catalog_end(catalog, err))
        return -1;
    if (!found)
        return fail(err, E_UNAUTHORIZED, "this server did not issue that token");
    if (!grant->revoked_ns &&
        (!grant->expires_ns || grant->expires_ns > clock_now_ns(CLOCK_REALTIME)))
        return 0;
    *err = grant->revoked_ns ? revoked : expired;
    return -1;
}

int access_identify(struct server *server, const char *header, struct grant *grant,
                    struct error *err)
{
    static const char scheme[] = "Bearer ";
    struct token token;

    if (!header || strncasecmp(header, scheme, strlen(scheme)) != 0)
        return fail(err, E_UNAUTHORIZED, "send the header \"Authorization: Bearer TOKEN\"");
    if (token_parse(header + strlen(scheme), &token, err))
        return -1;
    if (CRYPTO_memcmp(token.secret, server->identity->admin.secret, sizeof token.secret) != 0)
        return find_grant(server->store->catalog, &token, grant, err);
    *grant = (struct grant){OPERATOR_TOKEN, {DEFAULT_PROJECT}, SCOPE_ANY, "admin.token"};
    return 0;
}

int access_require(const struct grant *grant, unsigned scopes, struct error *err)
{
    if (grant->scopes & scopes)
        return 0;
    return fail(err, E_FORBIDDEN, "the token \"%s\" lacks the scope \"%s\"", grant->name,
                scope_names[31 - __builtin_clz(scopes)]);
}

struct owner access_owner(const struct grant *grant)
{
    struct owner owner;

    snprintf(owner.name, sizeof owner.name, "%s@%s", grant->name, grant->host);
    return owner;
}

int access_issue(struct server *server, struct grant *grant, struct buffer *text, struct error *err)
{
    struct catalog *catalog = server->store->catalog;
    struct token token = server->identity->admin; /* for its fingerprint */
    uint8_t hash[SHA256_DIGEST_LENGTH];

    if (RAND_priv_bytes(token.secret, sizeof token.secret) != 1)
        return fail(err, E_INTERNAL, "there is no randomness for a secret");
    for (grant->token = 0; grant->token <= OPERATOR_TOKEN;)
        arc4random_buf(&grant->token, sizeof grant->token);
    grant->created_ns = clock_now_ns(CLOCK_REALTIME);
    put_token(text, &token);
    catalog_begin(catalog, TO_WRITE_DURABLY);
    catalog_add_grant(catalog, grant, hash_secret(&token, hash));
    return catalog_end(catalog, err);
}

static void on_lapse(int fd, short what, void *context)
{
    struct lease *lease = context;

    lease->on_lapse(lease->context, lease->why);
}

struct lease *lease_new(struct server *server, const struct grant *grant, lease_lapse_fn *callback,
                        void *context)
{
    struct lease *lease = allocate(1, sizeof *lease);

    *lease =
        (struct lease){grant->token, &expired,
                       allocated(evtimer_new(server->events, on_lapse, lease)), callback, context};
    if (grant->expires_ns)
        timer_start(lease->lapse,
                    MAX(grant->expires_ns - clock_now_ns(CLOCK_REALTIME), 0) / NS_PER_MS + 1);
    LIST_INSERT_HEAD(&server->leases, lease, link);
    return lease;
}

void lease_free(struct lease *lease)
{
    if (!lease)
        return;
    LIST_REMOVE(lease, link);
    event_free(lease->lapse);
    free(lease);
}

static void end_leases(struct server *server, uint64_t token)
{
    struct lease *lease;

    LIST_FOREACH (lease, &server->leases, link) {
        if (lease->token == token) {
            lease->why = &revoked;
            event_active(lease->lapse, EV_TIMEOUT, 0);
        }
    }
}

void access_end_revoked_leases(struct server *server)
{
    struct grants grants = {};

    catalog_list_grants(server->store->catalog, true, &grants);
    array_each (grant, &grants)
        end_leases(server, grant->token);
    free(grants.items);
}

int access_revoke(struct server *server, const char *project, uint64_t token, struct error *err)
{
    struct catalog *catalog = server->store->catalog;

    catalog_begin(catalog, TO_WRITE_DURABLY);
    catalog_confine(catalog, project);
    bool found = catalog_revoke_grant(catalog, token, clock_now_ns(CLOCK_REALTIME));

    catalog_confine(catalog, nullptr);
    if (catalog_end(catalog, err))
        return -1;
    if (!found)
        return fail(err, E_NOT_FOUND, "there is no token " TRACE_ID_FORMAT, token);
    end_leases(server, token);
    return 0;
}
