/* Signed requests to an S3-compatible store, repeated while they fail for a passing cause. */
#pragma once

#include "base/buffer.h"

/* Takes its settings from the AWS_* variables. Any number of threads may share it. */
struct bucket_http *bucket_http_new(const char *bucket_name, struct error *);
void bucket_http_free(struct bucket_http *);

struct bucket_request {
    const char *method;
    const char *target; /* the key or "?query", made with put_escaped(), parameters in order */
    struct span body;   /* of a PUT */
    const char *range;  /* "FIRST-LAST", or NULL */
};

/* All zeros to begin with. The caller frees the body. */
struct bucket_response {
    long status;
    struct buffer body;
    char error_code[64];    /* such as NoSuchKey, or "" */
    char content_range[80]; /* or "" */
    bool has_etag, has_length;
};

/* Anything but success is E_IO, after ten seconds at most unless bytes are still moving. */
int bucket_http_send(struct bucket_http *, const struct bucket_request *, struct bucket_response *,
                     struct error *);

/* Appends text in the one percent-encoding that a signature accepts. */
void put_escaped(struct buffer *, const char *text, bool keep_slashes);
