#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    int http_status;
} codes[ERROR_CODE_COUNT] = {
    [E_INTERNAL] = {"internal", 500},
    [E_INVALID] = {"invalid", 400},
    [E_UNAUTHORIZED] = {"unauthorized", 401},
    [E_FORBIDDEN] = {"forbidden", 403},
    [E_NOT_FOUND] = {"not_found", 404},
    [E_METHOD] = {"method_not_allowed", 405},
    [E_CONFLICT] = {"conflict", 409},
    [E_TOO_LARGE] = {"too_large", 413},
    [E_MEDIA_TYPE] = {"unsupported_media_type", 415},
    [E_BAD_CAPTURE] = {"bad_capture", 422},
    [E_TRUNCATED] = {"truncated", 422},
    [E_LIMIT] = {"limit_exceeded", 422},
    [E_DAMAGED] = {"damaged_storage", 503},
    [E_IO] = {"io", 500},
    [E_NO_SPACE] = {"no_space", 507},
    [E_UNAVAILABLE] = {"unavailable", 503},
};

/* Sets the message to the formatted text, followed by ": cause" if there is one. */
static void compose(struct error *err, const char *cause, const char *format, va_list arguments)
{
    char message[sizeof err->message];
    int size = vsnprintf(message, sizeof message, format, arguments);

    if (*cause && size >= 0 && (size_t)size + 3 < sizeof message)
        snprintf(message + size, sizeof message - size, ": %.*s", (int)sizeof message - size - 3,
                 cause);
    memcpy(err->message, message, sizeof message);
}

void error_set(struct error *err, enum error_code code, const char *format, ...)
{
    va_list arguments;

    err->code = code;
    va_start(arguments, format);
    compose(err, "", format, arguments);
    va_end(arguments);
}

void error_set_errno(struct error *err, const char *format, ...)
{
    va_list arguments;

    err->code = errno == ENOSPC || errno == EDQUOT ? E_NO_SPACE : E_IO;
    va_start(arguments, format);
    compose(err, strerror(errno), format, arguments);
    va_end(arguments);
}

void error_prefix(struct error *err, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    compose(err, err->message, format, arguments);
    va_end(arguments);
}

bool error_may_pass(const struct error *err)
{
    return err->code == E_UNAVAILABLE || err->code == E_IO || err->code == E_NO_SPACE;
}

const char *error_name(enum error_code code)
{
    return codes[code].name;
}

int error_http_status(enum error_code code)
{
    return codes[code].http_status;
}

enum error_code error_named(const char *name)
{
    for (int code = 0; name && code < ERROR_CODE_COUNT; code++)
        if (strcmp(codes[code].name, name) == 0)
            return code;
    return E_INTERNAL;
}
