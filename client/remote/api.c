#include "client/remote/api.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>

#include "client/output/display.h"

enum { ERROR_BODY_MAX_BYTES = 1 << 20 };

/* A question may be what ended its worker, so it is not asked for as long as a sender would try. */
enum { QUESTION_PATIENCE_MS = 30000 };

/* A wait that the server has held for this long was sound until it broke. */
enum { SOUND_WAIT_US = 3000000 };

void api_close(struct api *api)
{
    curl_easy_cleanup(api->curl);
    remote_clear(&api->remote);
}

int api_run(const struct arguments *arguments, int (*run)(struct api *, struct error *),
            struct error *err)
{
    struct api api = {.arguments = arguments};
    int status = remote_find(&api.remote, arguments, err) ? -1 : run(&api, err);

    api_close(&api);
    return status;
}

struct api_request api_request(const char *method, const char *path_format, ...)
{
    struct api_request request = {method, .repeat = strcmp(method, "POST") == 0 ? REPEAT_IF_UNSENT
                                                                                : REPEAT_FREELY};
    char path[128];
    va_list arguments;

    va_start(arguments, path_format);
    vsnprintf(path, sizeof path, path_format, arguments);
    va_end(arguments);
    put_string(&request.target, path);
    return request;
}

struct api_request api_question(const char *path, const json_t *question)
{
    struct api_request request = api_request("POST", "%s", path);

    request.body = question;
    request.repeat = REPEAT_FREELY;
    return request;
}

void api_add(struct api_request *request, const char *name, const char *value)
{
    if (!value)
        return;
    char *escaped = allocated(curl_easy_escape(nullptr, value, 0));

    put_format(&request->target, "%c%s=%s",
               strchr(buffer_string(&request->target), '?') ? '&' : '?', name, escaped);
    curl_free(escaped);
}

struct transfer {
    CURL *curl;
    api_receive_fn *receive;
    void *context;
    struct buffer refusal;
    bool has_head, failed;
    struct error *err;
};

static long status_of(CURL *curl)
{
    long status = 0;

    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static size_t on_body(char *bytes, size_t one, size_t size, void *context)
{
    struct transfer *transfer = context;

    if (status_of(transfer->curl) < 300)
        transfer->failed =
            transfer->receive(transfer->context, span_of(bytes, size), transfer->err);
    else if (transfer->refusal.size < ERROR_BODY_MAX_BYTES)
        put_bytes(&transfer->refusal, bytes, size);
    return transfer->failed ? 0 : size;
}

static size_t on_header(char *bytes, size_t one, size_t size, void *context)
{
    static const char name[] = "Tracewell-Loss:";
    struct transfer *transfer = context;

    transfer->has_head = size <= strlen("\r\n") && bytes[size - 1] == '\n';
    if (size > strlen(name) && strncasecmp(bytes, name, strlen(name)) == 0) {
        json_t *loss = json_loadb(bytes + strlen(name), size - strlen(name), 0, nullptr);

        notice_loss(loss);
        json_decref(loss);
    }
    return size;
}

int api_try(struct api *api, const struct api_request *request, api_receive_fn *receive,
            void *context, struct error *err)
{
    CURL *curl = api->curl = api->curl ? api->curl : remote_handle(&api->remote);
    struct transfer transfer = {curl, receive, context, .err = err};
    struct curl_slist *headers = allocated(curl_slist_append(nullptr, api->remote.authorization));
    char *url =
        string_format("%s%.*s", api->remote.url, (int)request->target.size, request->target.bytes);
    struct buffer body = {};

    curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
    if (request->body) {
        put_json(&body, request->body, false);
        headers = allocated(curl_slist_append(headers, "Content-Type: application/json"));
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, buffer_string(&body));
    }
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, &transfer);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
    CURLcode code = curl_easy_perform(curl);

    if (!code && !transfer.has_head) /* libcurl takes a cut among the headers for an empty answer */
        code = CURLE_PARTIAL_FILE;
    int status = transfer.failed ? -1
                 : code          ? remote_fail(&api->remote, curl, code, err)
                 : status_of(curl) >= 300
                     ? remote_refusal(status_of(curl), buffer_span(&transfer.refusal), err)
                     : 0;

    curl_slist_free_all(headers);
    free(url);
    buffer_free(&body);
    buffer_free(&transfer.refusal);
    api->has_receiver_failed = transfer.failed;
    return status;
}

static bool was_sent(const struct api *api)
{
    long size = 0;

    curl_easy_getinfo(api->curl, CURLINFO_REQUEST_SIZE, &size);
    return size;
}

bool api_pause(struct api *api, struct api_patience *patience, const struct error *err)
{
    struct backoff *backoff = &patience->backoff;
    int patience_ms = remote_patience_ms(&api->remote);
    curl_off_t lasted_us = 0;

    if (api->has_receiver_failed ||
        !(patience->is_wait ? error_may_pass(err) : err->code == E_UNAVAILABLE))
        return false;
    curl_easy_getinfo(api->curl, CURLINFO_TOTAL_TIME_T, &lasted_us);
    if (patience->is_wait && was_sent(api) && lasted_us >= SOUND_WAIT_US)
        backoff_succeed(backoff);
    if (backoff_has_lasted(backoff, patience->is_wait ? patience_ms
                                                      : MIN(patience_ms, QUESTION_PATIENCE_MS)))
        return false;
    backoff_fail(backoff, PACE_BRISK, err);
    if (api->remote.was_reached)
        backoff_complain(backoff, "trying again");
    poll(nullptr, 0, backoff_wait_ms(backoff));
    return true;
}

static bool may_repeat(const struct api *api, const struct api_request *request)
{
    return request->repeat == REPEAT_IF_UNSENT ? !was_sent(api) : request->repeat != REPEAT_NEVER;
}

static bool has_body_begun(const struct api *api)
{
    curl_off_t size = 0;

    curl_easy_getinfo(api->curl, CURLINFO_SIZE_DOWNLOAD_T, &size);
    return size && status_of(api->curl) < 300;
}

int api_stream(struct api *api, struct api_request request, api_receive_fn *receive, void *context,
               struct error *err)
{
    struct api_patience patience = {};
    int status;

    do
        status = api_try(api, &request, receive, context, err);
    while (status && !has_body_begun(api) && may_repeat(api, &request) &&
           api_pause(api, &patience, err));
    buffer_free(&request.target);
    return status;
}

int api_write_to_file(void *file, struct span bytes, struct error *err)
{
    if (fwrite(bytes.bytes, 1, bytes.size, file) == bytes.size && fflush(file) == 0)
        return 0;
    if (errno == EPIPE) { /* libcurl ignores the signal, but `| head` should end us quietly */
        signal(SIGPIPE, SIG_DFL);
        raise(SIGPIPE);
    }
    return fail_errno(err, "writing the output");
}

static int gather(void *buffer, struct span bytes, struct error *err)
{
    put_span(buffer, bytes);
    return 0;
}

int api_fetch(struct api *api, struct api_request request, struct buffer *body, struct error *err)
{
    struct api_patience patience = {request.repeat == REPEAT_AS_WAIT};
    int status;

    while ((status = api_try(api, &request, gather, body, err)) && may_repeat(api, &request) &&
           api_pause(api, &patience, err))
        body->size = 0;
    buffer_free(&request.target);
    return status;
}

json_t *api_call(struct api *api, struct api_request request, struct error *err)
{
    struct buffer text = {};
    json_t *answer = nullptr;

    if (api_fetch(api, request, &text, err) == 0)
        answer = text.size ? json_parse_object(buffer_span(&text), "the server's answer", err)
                           : json_object();
    buffer_free(&text);
    return answer;
}
