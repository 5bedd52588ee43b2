/* Connecting to the server: making sure that it is the right one, and explaining failures. */
#include "client/remote/remote.h"

#include <openssl/ssl.h>

#include "proto/socket_options.h"

enum { CONNECT_TIMEOUT_S = 15, SILENCE_TIMEOUT_MS = 60000 };

/*
 * Trusts the certificate in the server's chain whose key the token pins, and nothing else. That CA
 * signs for one server only, so the name by which it was reached does not matter.
 */
static int verify_against_token(X509_STORE_CTX *verification, void *context)
{
    const struct token *token = context;
    STACK_OF(X509) *offered = X509_STORE_CTX_get0_untrusted(verification),
                   *trusted = allocated(sk_X509_new_null());
    uint8_t fingerprint[SHA256_DIGEST_LENGTH];

    for (int i = 0; i < sk_X509_num(offered); i++)
        if (token_fingerprint(sk_X509_value(offered, i), fingerprint) &&
            memcmp(fingerprint, token->fingerprint, sizeof fingerprint) == 0)
            sk_X509_push(trusted, sk_X509_value(offered, i));
    X509_STORE_CTX_set0_trusted_stack(verification, trusted);
    int verified = X509_verify_cert(verification);

    X509_STORE_CTX_set0_trusted_stack(verification, nullptr);
    sk_X509_free(trusted);
    return verified > 0;
}

static CURLcode prepare_tls(CURL *curl, void *tls, void *context)
{
    struct remote *remote = context;

    remote->was_reached = true;
    SSL_CTX_set_mode((SSL_CTX *)tls,
                     SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_ENABLE_PARTIAL_WRITE);
    if (remote->token.has_fingerprint)
        SSL_CTX_set_cert_verify_callback(tls, verify_against_token, &remote->token);
    return CURLE_OK;
}

static int tune_socket(void *context, curl_socket_t fd, curlsocktype purpose)
{
    socket_tune(fd);
    /* Keep-alives do not cover a server that vanishes while data is on its way. */
    setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){SILENCE_TIMEOUT_MS}, sizeof(int));
    return CURL_SOCKOPT_OK;
}

CURL *remote_handle(const struct remote *remote)
{
    /* Loading messages that are never shown, and tidying up at exit, outlast many a call. */
    OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_SSL_STRINGS | OPENSSL_INIT_NO_LOAD_CRYPTO_STRINGS |
                         OPENSSL_INIT_NO_ATEXIT,
                     nullptr);
    CURL *curl = allocated(curl_easy_init());

    curl_easy_setopt(curl, CURLOPT_URL, remote->url);
    curl_easy_setopt(curl, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_3);
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S);
    curl_easy_setopt(curl, CURLOPT_SSL_CTX_FUNCTION, prepare_tls);
    curl_easy_setopt(curl, CURLOPT_SSL_CTX_DATA, remote);
    curl_easy_setopt(curl, CURLOPT_SOCKOPTFUNCTION, tune_socket);
    if (remote->is_loopback)
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
    if (remote->token.has_fingerprint) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, (char *)nullptr);
        curl_easy_setopt(curl, CURLOPT_CAPATH, (char *)nullptr);
        curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, 0L);
    } else if (getenv("SSL_CERT_FILE")) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, getenv("SSL_CERT_FILE"));
    }
    return curl;
}

int remote_patience_ms(const struct remote *remote)
{
    return remote->was_reached ? REMOTE_PATIENCE_MS : REMOTE_FIRST_PATIENCE_MS;
}

int remote_fail(const struct remote *remote, CURL *curl, CURLcode code, struct error *err)
{
    long detail = 0;

    if (code == CURLE_PEER_FAILED_VERIFICATION) {
        curl_easy_getinfo(curl, CURLINFO_SSL_VERIFYRESULT, &detail);
        return fail(err, E_UNAUTHORIZED,
                    "the token was not sent: the certificate of %s is not %s (%s)", remote->url,
                    remote->token.has_fingerprint ? "from the CA whose fingerprint is in the token"
                                                  : "one that this system trusts for that name",
                    detail > 1 ? X509_verify_cert_error_string(detail) : "the name differs");
    }
    curl_easy_getinfo(curl, CURLINFO_OS_ERRNO, &detail);
    return fail(err, E_UNAVAILABLE, "%s: %s", remote->url,
                code == CURLE_PARTIAL_FILE  ? "the answer was cut short"
                : code == CURLE_GOT_NOTHING ? "the connection closed with no answer"
                : detail                    ? strerror((int)detail)
                                            : curl_easy_strerror(code));
}

int remote_refusal(long status, struct span body, struct error *err)
{
    json_t *answer = json_parse_object(body, "the answer", err);

    if (json_object_get(answer, "error"))
        json_to_error(json_object_get(answer, "error"), err);
    else
        error_set(err, status >= 500 ? E_UNAVAILABLE : E_INTERNAL,
                  "the server answered with status %ld", status);
    json_decref(answer);
    return -1;
}
