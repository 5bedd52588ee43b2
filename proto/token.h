/* Tokens: "tw1_SECRET", and "_FINGERPRINT" after it where the server has a CA of its own. */
#pragma once

#include <openssl/sha.h>
#include <openssl/x509.h>

#include "base/buffer.h"

struct token {
    uint8_t secret[24];
    bool has_fingerprint;
    uint8_t fingerprint[SHA256_DIGEST_LENGTH];
};

/* White space around the token, and a byte order mark before it, are ignored. */
int token_parse(const char *text, struct token *, struct error *);

void put_token(struct buffer *, const struct token *);

/* SHA-256 of the certificate's public key, so that renewing a CA leaves its tokens good. */
bool token_fingerprint(const X509 *ca, uint8_t fingerprint[SHA256_DIGEST_LENGTH]);
