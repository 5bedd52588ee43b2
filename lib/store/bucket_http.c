#include "store/bucket_http.h"

#include <ctype.h>
#include <curl/curl.h>
#include <openssl/sha.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "store/bucket_xml.h"

enum {
    PATIENCE_MS = 9000, /* no attempt starts later than this */
    FIRST_PAUSE_MS = 50,
    LONGEST_PAUSE_MS = 1600,
    REST_MS = 500, /* after giving up: a caller with a hundred reads must not wait for each */
    SILENCE_MS = 4500,
    STORED_BYTES_PER_MS = 8000, /* a store may be silent for longer over a large object */
};

struct bucket_http {
    char *url; /* of the bucket, with no slash at the end */
    char *scope, *key_id, *secret_key, *token_header, *ca_bundle;
    int64_t max_attempts;

    pthread_mutex_t lock;
    ARRAY(CURL *) idle; /* each keeps its connection */
    int64_t resting_until_ms;
    struct error why_resting;
};

void put_escaped(struct buffer *out, const char *text, bool keep_slashes)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        if (isalnum(*at) || strchr("-._~", *at) || (keep_slashes && *at == '/'))
            put_byte(out, *at);
        else
            put_format(out, "%%%02X", *at);
}

static const char *setting(const char *name)
{
    const char *value = getenv(name);

    return value && *value ? value : nullptr;
}

/* Amazon's certificates do not cover a host name made from a bucket's name that has dots. */
static char *bucket_url(const char *endpoint, const char *region, const char *name)
{
    if (endpoint)
        return string_format("%s%s%s", endpoint, strchr(endpoint, 0)[-1] == '/' ? "" : "/", name);
    if (strchr(name, '.'))
        return string_format("https://s3.%s.amazonaws.com/%s", region, name);
    return string_format("https://%s.s3.%s.amazonaws.com", name, region);
}

static bool is_endpoint(const char *url)
{
    return (strncmp(url, "http://", 7) == 0 || strncmp(url, "https://", 8) == 0) &&
           !strpbrk(url, "@?#");
}

struct bucket_http *bucket_http_new(const char *bucket_name, struct error *err)
{
    const char *key_id = setting("AWS_ACCESS_KEY_ID"), *secret = setting("AWS_SECRET_ACCESS_KEY");
    const char *token = setting("AWS_SESSION_TOKEN"), *endpoint = setting("AWS_ENDPOINT_URL");
    const char *ca_bundle = setting("AWS_CA_BUNDLE"), *attempts = setting("AWS_MAX_ATTEMPTS");
    const char *region = setting("AWS_REGION") ?: "us-east-1", *problem = nullptr;
    int64_t max_attempts = INT64_MAX;

    if (!key_id || !secret)
        problem = "a bucket needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";
    else if (endpoint && !is_endpoint(endpoint))
        problem = "AWS_ENDPOINT_URL must look like https://HOST:PORT";
    else if (attempts && (!parse_integer(attempts, &max_attempts) || max_attempts < 1))
        problem = "AWS_MAX_ATTEMPTS must be a positive number";
    if (problem) {
        error_set(err, E_INVALID, "%s", problem);
        return nullptr;
    }
    struct bucket_http *http = allocate(1, sizeof *http);

    *http = (struct bucket_http){
        .url = bucket_url(endpoint, region, bucket_name),
        .scope = string_format("aws:amz:%s:s3", region),
        .key_id = string_copy(key_id),
        .secret_key = string_copy(secret),
        .token_header = token ? string_format("x-amz-security-token: %s", token) : nullptr,
        .ca_bundle = ca_bundle ? string_copy(ca_bundle) : nullptr,
        .max_attempts = max_attempts,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    curl_global_init(CURL_GLOBAL_DEFAULT);
    return http;
}

void bucket_http_free(struct bucket_http *http)
{
    if (!http)
        return;
    array_each (curl, &http->idle)
        curl_easy_cleanup(*curl);
    curl_global_cleanup();
    free(http->idle.items);
    free(http->url);
    free(http->scope);
    free(http->key_id);
    free(http->secret_key);
    free(http->token_header);
    free(http->ca_bundle);
    free(http);
}

static void start_rest(struct bucket_http *http, const struct error *cause)
{
    pthread_mutex_lock(&http->lock);
    http->resting_until_ms = clock_steady_ms() + REST_MS;
    http->why_resting = *cause;
    pthread_mutex_unlock(&http->lock);
}

static int check_rest(struct bucket_http *http, struct error *err)
{
    pthread_mutex_lock(&http->lock);
    bool is_resting = clock_steady_ms() < http->resting_until_ms;

    if (is_resting)
        *err = http->why_resting;
    pthread_mutex_unlock(&http->lock);
    return is_resting ? -1 : 0;
}

static CURL *take_handle(struct bucket_http *http)
{
    pthread_mutex_lock(&http->lock);
    CURL *curl = http->idle.count ? http->idle.items[--http->idle.count] : nullptr;

    pthread_mutex_unlock(&http->lock);
    return curl ? curl : allocated(curl_easy_init());
}

static void return_handle(struct bucket_http *http, CURL *curl)
{
    curl_easy_reset(curl);
    pthread_mutex_lock(&http->lock);
    *array_push(&http->idle) = curl;
    pthread_mutex_unlock(&http->lock);
}

/* One request, through all its attempts. */
struct transfer {
    CURL *curl;
    struct curl_slist *headers;
    struct bucket_response *response;
    char cause[CURL_ERROR_SIZE]; /* in curl's words or the store's */
    int64_t allowed_silence_ms, last_moved_ms;
    curl_off_t moved_bytes;
    bool has_whole_head;
};

/* curl reports success if the connection ends among the headers. */
static size_t on_header(char *line, size_t one, size_t size, void *context)
{
    struct transfer *transfer = context;

    if (span_starts_with(span_of(line, size), span_of_string("HTTP/"))) /* as after 100 Continue */
        transfer->has_whole_head = false;
    else if (size && (*line == '\r' || *line == '\n'))
        transfer->has_whole_head = true;
    return size;
}

static size_t on_body(char *bytes, size_t one, size_t size, void *body)
{
    put_bytes(body, bytes, size);
    return size;
}

/* curl's own limit on speed is an average, which takes too long to notice a stall. */
static int on_progress(void *context, curl_off_t to_receive, curl_off_t received,
                       curl_off_t to_send, curl_off_t sent)
{
    struct transfer *transfer = context;

    if (received + sent != transfer->moved_bytes) {
        transfer->moved_bytes = received + sent;
        transfer->last_moved_ms = clock_steady_ms();
    }
    return clock_steady_ms() - transfer->last_moved_ms > transfer->allowed_silence_ms;
}

static void add_header(struct transfer *transfer, const char *header)
{
    transfer->headers = allocated(curl_slist_append(transfer->headers, header));
}

/* The signature covers it, and the store refuses a body that does not match it. */
static void add_digest(struct transfer *transfer, struct span body)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    struct buffer header = {};

    SHA256(body.bytes, body.size, digest);
    put_string(&header, "x-amz-content-sha256: ");
    for (size_t i = 0; i < sizeof digest; i++)
        put_format(&header, "%02x", digest[i]);
    add_header(transfer, buffer_string(&header));
    buffer_free(&header);
}

static void prepare(struct transfer *transfer, const struct bucket_http *http,
                    const struct bucket_request *request)
{
    CURL *curl = transfer->curl;
    char *url = string_format("%s/%s", http->url, request->target);

    add_digest(transfer, request->body);
    if (http->token_header)
        add_header(transfer, http->token_header);
    if (strcmp(request->method, "PUT") == 0) {
        add_header(transfer, "Content-Type: application/octet-stream");
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS,
                         request->body.size ? (const char *)request->body.bytes : "");
    }
    if (http->ca_bundle) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, http->ca_bundle);
        curl_easy_setopt(curl, CURLOPT_CAPATH, (char *)nullptr);
    }
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(curl, CURLOPT_RANGE, request->range);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, transfer->headers);
    curl_easy_setopt(curl, CURLOPT_AWS_SIGV4, http->scope);
    curl_easy_setopt(curl, CURLOPT_USERNAME, http->key_id);
    curl_easy_setopt(curl, CURLOPT_PASSWORD, http->secret_key);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "tracewell/" TRACEWELL_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 256L << 10);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, transfer->cause);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer->response->body);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, transfer);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    free(url);
}

/* The document's other elements may repeat the request's session token. */
static void note_refusal(void *context, const char *element, const char *text)
{
    struct transfer *transfer = context;
    struct bucket_response *response = transfer->response;

    if (strcmp(element, "Code") == 0)
        snprintf(response->error_code, sizeof response->error_code, "%s", text);
    else if (strcmp(element, "Message") == 0)
        snprintf(transfer->cause, sizeof transfer->cause, ": %s", text);
}

static bool may_pass(const struct bucket_response *response)
{
    static const char *const codes[] = {"RequestTimeout", "OperationAborted", "IncompleteBody",
                                        "XAmzContentSHA256Mismatch"};

    for (size_t i = 0; i < COUNT_OF(codes); i++)
        if (strcmp(response->error_code, codes[i]) == 0)
            return true;
    return response->status == 408 || response->status == 429 ||
           (response->status >= 500 && response->status != 501);
}

static const char *find_header(CURL *curl, const char *name)
{
    struct curl_header *header;

    return curl_easy_header(curl, name, 0, CURLH_HEADER, -1, &header) ? "" : header->value;
}

enum attempt { SUCCEEDED, FAILED_FOR_NOW, FAILED };

static enum attempt attempt(struct transfer *transfer, struct error *err)
{
    struct bucket_response *response = transfer->response;

    *response = (struct bucket_response){.body = response->body};
    response->body.size = 0;
    transfer->last_moved_ms = clock_steady_ms();
    transfer->has_whole_head = false;
    CURLcode code = curl_easy_perform(transfer->curl);

    if (!code && !transfer->has_whole_head)
        code = CURLE_PARTIAL_FILE;
    if (code) {
        error_set(err, E_IO, "%s",
                  code == CURLE_ABORTED_BY_CALLBACK ? "the store does not answer"
                  : *transfer->cause                ? transfer->cause
                                                    : curl_easy_strerror(code));
        return code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE ||
                       code == CURLE_URL_MALFORMAT
                   ? FAILED
                   : FAILED_FOR_NOW;
    }
    curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &response->status);
    response->has_etag = *find_header(transfer->curl, "ETag");
    response->has_length = *find_header(transfer->curl, "Content-Length");
    snprintf(response->content_range, sizeof response->content_range, "%s",
             find_header(transfer->curl, "Content-Range"));
    if (response->status / 100 == 2)
        return SUCCEEDED;
    *transfer->cause = 0;
    if (!bucket_xml_read(buffer_span(&response->body), "Error", note_refusal, transfer))
        *response->error_code = 0;
    error_set(err, E_IO, "the store answered %ld%s%s%s", response->status,
              *response->error_code ? " " : "", response->error_code, transfer->cause);
    return may_pass(response) ? FAILED_FOR_NOW : FAILED;
}

int bucket_http_send(struct bucket_http *http, const struct bucket_request *request,
                     struct bucket_response *response, struct error *err)
{
    if (check_rest(http, err))
        return -1;
    struct transfer transfer = {
        .curl = take_handle(http),
        .response = response,
        .allowed_silence_ms = SILENCE_MS + (int64_t)(request->body.size / STORED_BYTES_PER_MS),
    };
    int64_t deadline_ms = clock_steady_ms() + PATIENCE_MS, attempts = 0;
    uint32_t longest_ms = FIRST_PAUSE_MS;
    enum attempt result;

    prepare(&transfer, http, request);
    while ((result = attempt(&transfer, err)) == FAILED_FOR_NOW) {
        uint32_t pause_ms = longest_ms - arc4random_uniform(longest_ms / 2);

        if (++attempts == http->max_attempts || clock_steady_ms() + pause_ms > deadline_ms)
            break;
        usleep(pause_ms * 1000);
        longest_ms = MIN(2 * longest_ms, LONGEST_PAUSE_MS);
    }
    if (result == FAILED_FOR_NOW)
        start_rest(http, err);
    return_handle(http, transfer.curl);
    curl_slist_free_all(transfer.headers);
    return result == SUCCEEDED ? 0 : -1;
}
