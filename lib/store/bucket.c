#include "store/bucket.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "store/bucket_http.h"
#include "store/bucket_xml.h"

#define SCHEME "s3://"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"

struct bucket {
    char *location;
    char *prefix; /* "", or with a slash at the end */
    struct bucket_http *http;
};

/* Stores and proxies disagree about empty, "." and ".." parts in a path. */
static bool is_plain_path(const char *path)
{
    char *closed = string_format("%s/", path);
    bool is_plain = !strstr(closed, "//") && !strstr(closed, "/./") && !strstr(closed, "/../");

    free(closed);
    return is_plain;
}

/* An error does not repeat the URL, in case somebody has put a password in it. */
struct bucket *bucket_open(const char *url, struct error *err)
{
    struct bucket *bucket = allocate(1, sizeof *bucket);
    size_t size = strlen(url);

    bucket->location = allocated(strndup(url, size - (size && url[size - 1] == '/')));
    const char *name =
        strncmp(bucket->location, SCHEME, strlen(SCHEME)) ? "" : bucket->location + strlen(SCHEME);
    const char *path = name + strspn(name, NAME_CHARACTERS);

    if (path == name || (*path && *path != '/') || !is_plain_path(path)) {
        error_set(err, E_INVALID, "a store's URL must look like " SCHEME "BUCKET/PREFIX");
    } else {
        char *bucket_name = allocated(strndup(name, path - name));

        bucket->prefix = *path ? string_format("%s/", path + 1) : string_copy("");
        bucket->http = bucket_http_new(bucket_name, err);
        free(bucket_name);
    }
    if (bucket->http)
        return bucket;
    bucket_close(bucket);
    return nullptr;
}

void bucket_close(struct bucket *bucket)
{
    if (!bucket)
        return;
    bucket_http_free(bucket->http);
    free(bucket->location);
    free(bucket->prefix);
    free(bucket);
}

const char *bucket_location(const struct bucket *bucket)
{
    return bucket->location;
}

static int send_for_object(struct bucket *bucket, const char *name, struct bucket_request request,
                           struct bucket_response *response, struct error *err)
{
    struct buffer key = {};

    put_escaped(&key, bucket->prefix, true);
    put_escaped(&key, name, true);
    request.target = buffer_string(&key);
    int status = bucket_http_send(bucket->http, &request, response, err);

    buffer_free(&key);
    return status;
}

/* Some other web server at the endpoint must not pass for a store that has kept or lost data. */
static int fail_foreign(struct error *err)
{
    return fail(err, E_IO, "the answer is not what an S3 store would give");
}

static bool is_refusal(const struct bucket_response *response, long status, const char *code)
{
    return response->status == status && strcmp(response->error_code, code) == 0;
}

int bucket_put(struct bucket *bucket, const char *name, struct span content, struct error *err)
{
    struct bucket_response response = {};
    int status = send_for_object(bucket, name, (struct bucket_request){"PUT", .body = content},
                                 &response, err);

    if (!status && !response.has_etag)
        status = fail_foreign(err);
    buffer_free(&response.body);
    return status ? fail_within(err, "writing %s/%s", bucket->location, name) : 0;
}

/* Whether the body starts at `offset`, and is `size` bytes or else all that is left. */
static bool is_range(const struct bucket_response *response, uint64_t offset, size_t size)
{
    uint64_t end = offset + response->body.size;
    char expected[sizeof response->content_range];
    int known =
        snprintf(expected, sizeof expected, "bytes %" PRIu64 "-%" PRIu64 "/", offset, end - 1);
    int64_t total;

    return strncmp(response->content_range, expected, known) == 0 &&
           (response->body.size == size ||
            (response->body.size < size && parse_integer(response->content_range + known, &total) &&
             (uint64_t)total == end));
}

/* HTTP lets a server answer with the whole object. */
static void cut_range(struct buffer *whole, uint64_t offset, size_t size)
{
    whole->size = offset < whole->size ? MIN(size, whole->size - offset) : 0;
    if (whole->size)
        memmove(whole->bytes, whole->bytes + offset, whole->size);
}

int bucket_get(struct bucket *bucket, const char *name, uint64_t offset, size_t size,
               struct buffer *out, struct error *err)
{
    struct bucket_response response = {.body = *out};
    char range[48];

    snprintf(range, sizeof range, "%" PRIu64 "-%" PRIu64, offset, offset + size - 1);
    int status = send_for_object(bucket, name, (struct bucket_request){"GET", .range = range},
                                 &response, err);

    if (is_refusal(&response, 404, "NoSuchKey") || is_refusal(&response, 416, "InvalidRange")) {
        response.body.size = 0;
        status = 0;
    } else if (response.status == 200 && response.has_etag && response.has_length &&
               !*response.content_range) {
        cut_range(&response.body, offset, size);
    } else if (!status && !is_range(&response, offset, size)) {
        status = fail_foreign(err);
    }
    *out = response.body;
    return status ? fail_within(err, "reading %s/%s", bucket->location, name) : 0;
}

int bucket_remove(struct bucket *bucket, const char *name, struct error *err)
{
    struct bucket_response response = {};
    int status = send_for_object(bucket, name, (struct bucket_request){"DELETE"}, &response, err);

    buffer_free(&response.body);
    return status && !is_refusal(&response, 404, "NoSuchKey")
               ? fail_within(err, "removing %s/%s", bucket->location, name)
               : 0;
}

struct page {
    struct arena memory;
    ARRAY(const char *) keys;
    const char *next_token;
    bool is_truncated;
};

static void note_listed(void *context, const char *element, const char *text)
{
    struct page *page = context;

    if (strcmp(element, "Key") == 0)
        *array_push(&page->keys) = arena_copy(&page->memory, text, strlen(text));
    else if (strcmp(element, "NextContinuationToken") == 0 && *text)
        page->next_token = arena_copy(&page->memory, text, strlen(text));
    else if (strcmp(element, "IsTruncated") == 0)
        page->is_truncated = strcmp(text, "true") == 0;
}

/* Replaces a page with the one after it, or an empty one with the first. */
static int turn_page(struct bucket *bucket, const char *prefix, struct page *page,
                     struct error *err)
{
    struct bucket_response response = {};
    struct buffer query = {};

    put_byte(&query, '?');
    if (page->next_token) {
        put_string(&query, "continuation-token=");
        put_escaped(&query, page->next_token, false);
        put_byte(&query, '&');
    }
    put_string(&query, "list-type=2&prefix=");
    put_escaped(&query, prefix, false);
    arena_clear(&page->memory);
    free(page->keys.items);
    *page = (struct page){};
    int status = bucket_http_send(
        bucket->http, &(struct bucket_request){"GET", buffer_string(&query)}, &response, err);

    if (!status &&
        (!bucket_xml_read(buffer_span(&response.body), "ListBucketResult", note_listed, page) ||
         (page->is_truncated && !page->next_token)))
        status = fail_foreign(err);
    buffer_free(&response.body);
    buffer_free(&query);
    return status;
}

int bucket_list(struct bucket *bucket, const char *folder,
                void (*visit)(void *context, const char *name), void *context, struct error *err)
{
    char *prefix = string_format("%s%s/", bucket->prefix, folder);
    struct page page = {.is_truncated = true};
    int status = 0;

    while (page.is_truncated && (status = turn_page(bucket, prefix, &page, err)) == 0)
        array_each (key, &page.keys) /* one that ends in a slash stands for a folder */
            if (strncmp(*key, prefix, strlen(prefix)) == 0 && strchr(*key, 0)[-1] != '/')
                visit(context, *key + strlen(bucket->prefix));
    arena_clear(&page.memory);
    free(page.keys.items);
    free(prefix);
    return status ? fail_within(err, "listing %s/%s", bucket->location, folder) : 0;
}
