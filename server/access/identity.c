#include "server/access/identity.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "server/access/certificate.h"

#define CA_FILE "tls/ca.pem"
#define CA_KEY_FILE "tls/ca.key"

const char *const identity_files[] = {ADMIN_TOKEN_FILE, CA_KEY_FILE, CA_FILE, nullptr};

struct authority {
    char *certificate_path, *key_path;
    X509 *certificate;
    EVP_PKEY *key;
};

static int fail_openssl(struct error *err, const char *what)
{
    unsigned long code = ERR_get_error();
    const char *reason =
        ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);

    return fail(err, E_IO, "%s: %s", what, reason ? reason : "OpenSSL gave no reason");
}

/* Takes the BIO. */
static int save_pem(const char *path, BIO *pem, struct error *err)
{
    char *bytes;
    long size = BIO_get_mem_data(pem, &bytes);
    bool failed = file_make_parents(path, err) || file_replace(path, span_of(bytes, size), err);

    BIO_free(pem);
    return failed ? -1 : 0;
}

/* The certificate is written last, so a start that is cut short leaves no half of a CA. */
static int create_authority(struct authority *ca, struct error *err)
{
    if (!(ca->key = EVP_EC_gen("P-256")) || !(ca->certificate = certificate_make_ca(ca->key)))
        return fail_openssl(err, "creating a CA");
    BIO *pem = allocated(BIO_new(BIO_s_mem()));

    PEM_write_bio_PrivateKey(pem, ca->key, nullptr, nullptr, 0, nullptr, nullptr);
    if (save_pem(ca->key_path, pem, err))
        return -1;
    PEM_write_bio_X509(pem = allocated(BIO_new(BIO_s_mem())), ca->certificate);
    log_info("created a CA: %s", ca->certificate_path);
    return save_pem(ca->certificate_path, pem, err);
}

static int load_authority(struct authority *ca, struct error *err)
{
    if (access(ca->certificate_path, F_OK) && errno == ENOENT)
        return create_authority(ca, err);
    BIO *certificate = BIO_new_file(ca->certificate_path, "r"),
        *key = BIO_new_file(ca->key_path, "r");

    ca->certificate =
        certificate ? PEM_read_bio_X509(certificate, nullptr, nullptr, nullptr) : nullptr;
    ca->key = key ? PEM_read_bio_PrivateKey(key, nullptr, nullptr, nullptr) : nullptr;
    BIO_free(certificate);
    BIO_free(key);
    if (!ca->certificate || !ca->key)
        return fail_openssl(err, ca->certificate ? ca->key_path : ca->certificate_path);
    return 0;
}

/* The server's certificate is issued afresh, and sent with the CA that tokens pin. */
static int use_own_authority(struct identity *identity, const struct settings *settings,
                             struct error *err)
{
    struct authority ca = {string_format("%s/" CA_FILE, settings->store.directory),
                           string_format("%s/" CA_KEY_FILE, settings->store.directory)};
    EVP_PKEY *key = nullptr;
    X509 *certificate = nullptr;
    int status = load_authority(&ca, err);

    if (!status &&
        !((key = EVP_EC_gen("P-256")) &&
          (certificate = certificate_make_server(ca.certificate, ca.key, key, settings->names.items,
                                                 settings->names.count)) &&
          SSL_CTX_use_certificate(identity->tls, certificate) &&
          SSL_CTX_use_PrivateKey(identity->tls, key) &&
          SSL_CTX_add1_chain_cert(identity->tls, ca.certificate) &&
          token_fingerprint(ca.certificate, identity->admin.fingerprint)))
        status = fail_openssl(err, "issuing the server's certificate");
    identity->admin.has_fingerprint = true;
    X509_free(certificate);
    EVP_PKEY_free(key);
    X509_free(ca.certificate);
    EVP_PKEY_free(ca.key);
    free(ca.certificate_path);
    free(ca.key_path);
    return status;
}

static int use_given_certificate(struct identity *identity, const struct settings *settings,
                                 struct error *err)
{
    if (!SSL_CTX_use_certificate_chain_file(identity->tls, settings->certificate_file))
        return fail_openssl(err, settings->certificate_file);
    if (!SSL_CTX_use_PrivateKey_file(identity->tls, settings->key_file, SSL_FILETYPE_PEM) ||
        !SSL_CTX_check_private_key(identity->tls))
        return fail_openssl(err, settings->key_file);
    return 0;
}

/* The secret stays for good. The rest of the token follows the certificate that is in use. */
static int load_token(struct token *admin, const char *path, struct error *err)
{
    struct buffer stored = {}, current = {};
    struct token token = {};
    int status = 0;

    if (file_read(path, &stored, err) == 0)
        status =
            token_parse(buffer_string(&stored), &token, err) ? fail_within(err, "%s", path) : 0;
    else if (errno != ENOENT)
        status = -1;
    else if (RAND_priv_bytes(token.secret, sizeof token.secret) != 1)
        status = fail_openssl(err, "creating a token");
    memcpy(admin->secret, token.secret, sizeof token.secret);
    put_token(&current, admin);
    put_byte(&current, '\n');
    if (!status && !span_equal(buffer_span(&stored), buffer_span(&current)) &&
        !(status = file_replace(path, buffer_span(&current), err)))
        log_info("wrote the admin token: %s", path);
    buffer_free(&stored);
    buffer_free(&current);
    return status;
}

int identity_renew(struct identity *identity, const struct settings *settings, struct error *err)
{
    struct identity fresh = {allocated(SSL_CTX_new(TLS_server_method())), identity->admin};

    ERR_clear_error();
    SSL_CTX_set_min_proto_version(fresh.tls, TLS1_3_VERSION);
    SSL_CTX_set_num_tickets(fresh.tls, 0);
    int status = (settings->certificate_file ? use_given_certificate
                                             : use_own_authority)(&fresh, settings, err);

    ERR_clear_error();
    SSL_CTX_free(status ? fresh.tls : identity->tls); /* open connections keep a reference */
    if (!status)
        *identity = fresh;
    return status;
}

struct identity *identity_load(const struct settings *settings, struct error *err)
{
    struct identity *identity = allocate(1, sizeof *identity);
    char *token_path = string_format("%s/" ADMIN_TOKEN_FILE, settings->store.directory);

    if (identity_renew(identity, settings, err) || load_token(&identity->admin, token_path, err)) {
        identity_free(identity);
        identity = nullptr;
    }
    free(token_path);
    return identity;
}

int64_t identity_expiry(const struct identity *identity)
{
    struct tm end = {};

    ASN1_TIME_to_tm(X509_get0_notAfter(SSL_CTX_get0_certificate(identity->tls)), &end);
    return timegm(&end);
}

void identity_free(struct identity *identity)
{
    if (identity)
        SSL_CTX_free(identity->tls);
    free(identity);
}
