/* The server's certificate and its admin token, both made on the first start. */
#pragma once

#include <openssl/ssl.h>

#include "proto/token.h"
#include "server/settings.h"

#define ADMIN_TOKEN_FILE "admin.token"

/* What it keeps in the data directory. The list ends with NULL. */
extern const char *const identity_files[];

struct identity {
    SSL_CTX *tls;
    struct token admin;
};

struct identity *identity_load(const struct settings *, struct error *);
void identity_free(struct identity *);

/* Issues a new certificate, or reads the operator's again. On failure the old one stays. */
int identity_renew(struct identity *, const struct settings *, struct error *);

/* When the certificate ends, in seconds since 1970. */
int64_t identity_expiry(const struct identity *);
