#include "proto/token.h"

#include <openssl/crypto.h>

#define PREFIX "tw1_"
#define SPACE " \t\r\n"

static bool take_hex(const char **text, uint8_t *bytes, size_t size)
{
    char digits[2 * SHA256_DIGEST_LENGTH + 1] = "";

    if (strspn(*text, "0123456789abcdef") != 2 * size)
        return false;
    memcpy(digits, *text, 2 * size);
    *text += 2 * size;
    return OPENSSL_hexstr2buf_ex(bytes, size, nullptr, digits, '\0');
}

static bool take(const char **text, const char *expected)
{
    bool found = strncmp(*text, expected, strlen(expected)) == 0;

    *text += found ? strlen(expected) : 0;
    return found;
}

int token_parse(const char *text, struct token *token, struct error *err)
{
    *token = (struct token){};
    take(&text, "\xef\xbb\xbf");
    text += strspn(text, SPACE);
    bool valid = take(&text, PREFIX) && take_hex(&text, token->secret, sizeof token->secret);

    if (valid && (token->has_fingerprint = take(&text, "_")))
        valid = take_hex(&text, token->fingerprint, sizeof token->fingerprint);
    if (!valid || text[strspn(text, SPACE)])
        return fail(err, E_UNAUTHORIZED,
                    "not a whole Tracewell token: one line of plain text that starts with " PREFIX);
    return 0;
}

static void put_hex_bytes(struct buffer *out, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        put_format(out, "%02x", bytes[i]);
}

void put_token(struct buffer *out, const struct token *token)
{
    put_string(out, PREFIX);
    put_hex_bytes(out, token->secret, sizeof token->secret);
    if (token->has_fingerprint) {
        put_byte(out, '_');
        put_hex_bytes(out, token->fingerprint, sizeof token->fingerprint);
    }
}

bool token_fingerprint(const X509 *ca, uint8_t fingerprint[SHA256_DIGEST_LENGTH])
{
    return X509_pubkey_digest(ca, EVP_sha256(), fingerprint, nullptr);
}
