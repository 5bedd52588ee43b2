/* Errors: a stable code and a trail of causes. */
#pragma once

#define PRINTF_LIKE(format_at) [[gnu::format(printf, format_at, (format_at) + 1)]]

enum error_code {
    E_INTERNAL,
    E_INVALID,
    E_UNAUTHORIZED,
    E_FORBIDDEN,
    E_NOT_FOUND,
    E_METHOD,
    E_CONFLICT,
    E_TOO_LARGE,
    E_MEDIA_TYPE,
    E_BAD_CAPTURE,
    E_TRUNCATED,
    E_LIMIT,
    E_DAMAGED,
    E_IO,
    E_NO_SPACE,
    E_UNAVAILABLE,
    ERROR_CODE_COUNT
};

struct error {
    enum error_code code;
    char message[640];
};

PRINTF_LIKE(3) void error_set(struct error *, enum error_code, const char *format, ...);
PRINTF_LIKE(2) void error_set_errno(struct error *, const char *format, ...);
PRINTF_LIKE(2) void error_prefix(struct error *, const char *format, ...);

/*
 * Each of these is -1, for `return fail(...)`. fail_errno() appends errno's text and picks the code
 * from it; fail_within() puts what the caller was doing in front of an error that is already set.
 */
#define fail(...) (error_set(__VA_ARGS__), -1)
#define fail_errno(...) (error_set_errno(__VA_ARGS__), -1)
#define fail_within(...) (error_prefix(__VA_ARGS__), -1)

/* Whether a server's error is one that goes by, so that its client should try again. */
bool error_may_pass(const struct error *);

const char *error_name(enum error_code);
int error_http_status(enum error_code);

/* The code that error_name() calls `name`, or E_INTERNAL. Accepts NULL. */
enum error_code error_named(const char *name);
