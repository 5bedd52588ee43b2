/* Issuing X.509 certificates. Each returns NULL on failure, with the cause in OpenSSL's queue. */
#pragma once

#include <openssl/x509.h>

X509 *certificate_make_ca(EVP_PKEY *key);

/* Each name is a host name or an IP address. */
X509 *certificate_make_server(X509 *ca, EVP_PKEY *ca_key, EVP_PKEY *key, const char *const *names,
                              size_t name_count);
