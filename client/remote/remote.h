/* Which server to talk to, with what token, and how to be sure that it is that server. */
#pragma once

#include <curl/curl.h>

#include "client/cli/command.h"
#include "proto/token.h"

/* How long a client waits for a server that has gone, and for one that it has never reached. */
enum { REMOTE_PATIENCE_MS = 120000, REMOTE_FIRST_PATIENCE_MS = 1500 };

struct remote {
    char *url;           /* with no trailing slash */
    char *authorization; /* the whole header */
    struct token token;
    bool is_loopback;
    _Atomic bool was_reached; /* something has taken a connection, if only a balancer */
};

/*
 * From the flags, else the environment, else the saved login. It wipes the token from the
 * environment, where a child process could find it. remote_clear() is needed even on failure.
 */
int remote_find(struct remote *, const struct arguments *, struct error *);

/* The same, but with no regard to the saved login, and asking for the token if need be. */
int remote_for_login(struct remote *, const char *url, const struct arguments *, struct error *);

/* Saves it as the login, and tells where. The caller frees the path. */
int remote_save(const struct remote *, char **path, struct error *);

void remote_clear(struct remote *);

/* A handle that sends nothing until the server has proved to be the token's. */
CURL *remote_handle(const struct remote *);

/* Whichever of the two patiences holds by now. */
int remote_patience_ms(const struct remote *);

/* Explains a failure of such a handle. */
int remote_fail(const struct remote *, CURL *, CURLcode, struct error *);

/* Explains an HTTP error, which may be a proxy's and not the API's own. */
int remote_refusal(long status, struct span body, struct error *);
