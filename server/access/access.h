/* Who is calling, and what they may do. */
#pragma once

#include "server/server.h"

enum token_scope {
    SCOPE_INGEST = 1,
    SCOPE_ENROL = 2,
    SCOPE_READ = 4,
    SCOPE_ORIGINALS = 8,
    SCOPE_CONTROL = 16,
    SCOPE_ADMIN = 32,   /* it comes with all of the above, which it could give itself anyway */
    SCOPE_METRICS = 64, /* of the whole server, so only the operator can give it */
    SCOPE_ANY = 127,
};

/* The id of the token in the data directory. Its holder alone reaches across projects. */
enum { OPERATOR_TOKEN = 1 };

/* From and to a list of names. The caller owns that. */
int scopes_parse(const json_t *names, unsigned *scopes, struct error *);
json_t *scopes_describe(unsigned scopes);

/* Finds the grant for an Authorization header, which may be NULL. */
int access_identify(struct server *, const char *header, struct grant *, struct error *);

/* Fails unless the grant has one of the scopes. */
int access_require(const struct grant *, unsigned scopes, struct error *);

/*
 * What a trace records of who sent it. Tokens of one name and host are one owner, so that a token
 * can be replaced in mid-trace.
 */
struct owner {
    char name[sizeof(struct grant)];
};

struct owner access_owner(const struct grant *);

/* Gives the grant an id and a date, stores it, and appends the token's text, which nothing else
 * keeps. */
int access_issue(struct server *, struct grant *, struct buffer *text, struct error *);

/* Its leases lapse once the current call has returned. A NULL project stands for any. */
int access_revoke(struct server *, const char *project, uint64_t token, struct error *);

/* Within a transaction: for tokens that another server has revoked. */
void access_end_revoked_leases(struct server *);

/* A connection's claim to stay open. It lapses when its token is revoked or expires. */
struct lease;

typedef void lease_lapse_fn(void *context, const struct error *why);

struct lease *lease_new(struct server *, const struct grant *, lease_lapse_fn *, void *context);
void lease_free(struct lease *);
