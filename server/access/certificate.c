#include "server/access/certificate.h"

#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include "base/memory.h"
#include "base/reader.h"

enum { CA_DAYS = 30 * 365, SERVER_DAYS = 825 };

static bool add_extension(X509 *certificate, X509 *issuer, int nid, const char *value)
{
    X509V3_CTX context;

    X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(nullptr, &context, nid, value);
    bool added = extension && X509_add_ext(certificate, extension, -1);

    X509_EXTENSION_free(extension);
    return added;
}

/* It is valid from a year ago, for machines whose clocks are behind. */
static bool fill(X509 *certificate, X509 *issuer, EVP_PKEY *key, const char *role, int days)
{
    uint64_t serial;

    if (RAND_bytes((unsigned char *)&serial, sizeof serial) != 1)
        return false;
    char *name = string_format("Tracewell %s %08x", role, (uint32_t)serial);
    bool filled = X509_set_version(certificate, X509_VERSION_3) &&
                  ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial >> 1) &&
                  X509_time_adj_ex(X509_getm_notBefore(certificate), -365, 0, nullptr) &&
                  X509_time_adj_ex(X509_getm_notAfter(certificate), days - 365, 0, nullptr) &&
                  X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                                             (const unsigned char *)name, -1, -1, 0) &&
                  X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
                  X509_set_pubkey(certificate, key) &&
                  add_extension(certificate, issuer, NID_subject_key_identifier, "hash");

    free(name);
    return filled;
}

X509 *certificate_make_ca(EVP_PKEY *key)
{
    X509 *ca = allocated(X509_new());

    if (fill(ca, ca, key, "CA", CA_DAYS) &&
        add_extension(ca, ca, NID_basic_constraints, "critical,CA:TRUE,pathlen:0") &&
        add_extension(ca, ca, NID_key_usage, "critical,keyCertSign,cRLSign") &&
        X509_sign(ca, key, EVP_sha256()))
        return ca;
    X509_free(ca);
    return nullptr;
}

static bool add_names(X509 *certificate, const char *const *names, size_t count)
{
    GENERAL_NAMES *list = allocated(GENERAL_NAMES_new());
    bool added = true;

    for (size_t i = 0; i < count && added; i++) {
        ASN1_OCTET_STRING *address = a2i_IPADDRESS(names[i]);
        GENERAL_NAME *name =
            a2i_GENERAL_NAME(nullptr, nullptr, nullptr, address ? GEN_IPADD : GEN_DNS, names[i], 0);

        added = name && sk_GENERAL_NAME_push(list, name);
        ASN1_OCTET_STRING_free(address);
    }
    added = added && X509_add1_ext_i2d(certificate, NID_subject_alt_name, list, 0, 0) == 1;
    GENERAL_NAMES_free(list);
    return added;
}

X509 *certificate_make_server(X509 *ca, EVP_PKEY *ca_key, EVP_PKEY *key, const char *const *names,
                              size_t name_count)
{
    X509 *certificate = allocated(X509_new());

    if (fill(certificate, ca, key, "server", SERVER_DAYS) &&
        add_extension(certificate, ca, NID_authority_key_identifier, "keyid") &&
        add_extension(certificate, ca, NID_basic_constraints, "critical,CA:FALSE") &&
        add_extension(certificate, ca, NID_key_usage, "critical,digitalSignature") &&
        add_extension(certificate, ca, NID_ext_key_usage, "serverAuth") &&
        add_names(certificate, names, name_count) && X509_sign(certificate, ca_key, EVP_sha256()))
        return certificate;
    X509_free(certificate);
    return nullptr;
}
