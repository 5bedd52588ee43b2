/* The server's certificate and its admin token, both made on the first start. */
#pragma once

#include <openssl/ssl.h>

#include "proto/token.h"

struct identity_options {
    ARRAY(const char *) names;               /* for the certificate */
    const char *certificate_file, *key_file; /* the operator's own, or NULL */
};

struct identity {
    SSL_CTX *tls;
    struct token admin;
};

struct identity *identity_load(const char *directory, const struct identity_options *,
                               struct error *);
void identity_free(struct identity *);
