#include "client/api.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <unistd.h>

#include "base/clock.h"
#include "client/output/display.h"
#include "client/uplink/uplink.h"
#include "proto/trace_id.h"

enum { ERROR_BODY_MAX_BYTES = 1 << 20, LIST_PAGE = 1000, RETRY_MS = 200 };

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
    struct api_request request = {method};
    char path[128];
    va_list arguments;

    va_start(arguments, path_format);
    vsnprintf(path, sizeof path, path_format, arguments);
    va_end(arguments);
    put_string(&request.target, path);
    return request;
}

void api_add(struct api_request *request, const char *name, const char *value)
{
    if (!value)
        return;
    char *escaped = allocated(curl_easy_escape(NULL, value, 0));

    put_format(&request->target, "%c%s=%s",
               strchr(buffer_string(&request->target), '?') ? '&' : '?', name, escaped);
    curl_free(escaped);
}

struct transfer {
    CURL *curl;
    api_receive_fn *receive;
    void *context;
    struct buffer refusal;
    bool failed;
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

    if (size > strlen(name) && strncasecmp(bytes, name, strlen(name)) == 0) {
        json_t *loss = json_loadb(bytes + strlen(name), size - strlen(name), 0, NULL);

        notice_loss(loss);
        json_decref(loss);
    }
    return size;
}

int api_stream(struct api *api, struct api_request request, api_receive_fn *receive, void *context,
               struct error *err)
{
    CURL *curl = api->curl = api->curl ? api->curl : remote_handle(&api->remote);
    struct transfer transfer = {curl, receive, context, .err = err};
    struct curl_slist *headers = allocated(curl_slist_append(NULL, api->remote.authorization));
    char *url = string_format("%s%s", api->remote.url, buffer_string(&request.target));
    struct buffer body = {0};

    curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
    if (request.body) {
        put_json(&body, request.body, false);
        headers = allocated(curl_slist_append(headers, "Content-Type: application/json"));
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, buffer_string(&body));
    }
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.method);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
    CURLcode code = curl_easy_perform(curl);
    int status = transfer.failed ? -1
                 : code          ? remote_fail(&api->remote, curl, code, err)
                 : status_of(curl) >= 300
                     ? remote_refusal(status_of(curl), buffer_span(&transfer.refusal), err)
                     : 0;

    curl_slist_free_all(headers);
    free(url);
    buffer_free(&body);
    buffer_free(&transfer.refusal);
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

int api_gather(void *buffer, struct span bytes, struct error *err)
{
    put_span(buffer, bytes);
    return 0;
}

json_t *api_call(struct api *api, struct api_request request, struct error *err)
{
    struct buffer text = {0};
    json_t *answer = NULL;

    if (api_stream(api, request, api_gather, &text, err) == 0)
        answer = text.size ? json_parse_object(buffer_span(&text), "the server's answer", err)
                           : json_object();
    buffer_free(&text);
    return answer;
}

char *api_selector(const char *operand)
{
    bool is_name = *operand && !trace_id_parse(operand) && !strpbrk(operand, "=<>,");

    return string_format("%s%s", is_name ? "name=" : "", operand);
}

json_t *api_list_traces(struct api *api, const char *operand, size_t limit, struct error *err)
{
    char *selector = api_selector(operand);
    json_t *traces = json_array(), *page = NULL;

    do {
        struct api_request request = api_request("GET", "/v1/traces?limit=%zu",
                                                 MIN(limit - json_array_size(traces), LIST_PAGE));

        api_add(&request, "select", selector);
        api_add(&request, "cursor", json_string_at(page, "next"));
        json_decref(page);
        page = api_call(api, request, err);
        json_array_extend(traces, json_object_get(page, "traces"));
    } while (json_string_at(page, "next") && json_array_size(traces) < limit);
    if (!page) {
        json_decref(traces);
        traces = NULL;
    }
    json_decref(page);
    free(selector);
    return traces;
}

uint64_t api_find_trace(struct api *api, const char *operand, struct error *err)
{
    uint64_t id = trace_id_parse(operand);
    json_t *traces = id ? NULL : api_list_traces(api, operand, 2, err);

    if (json_array_size(traces) == 1)
        id = trace_id_parse(json_string_at(json_array_get(traces, 0), "id"));
    if (traces && !id)
        error_set(err, E_NOT_FOUND,
                  json_array_size(traces)
                      ? "more than one trace matches \"%s\": give an id, or add last=1"
                      : "no trace matches \"%s\"",
                  operand);
    json_decref(traces);
    return id;
}

json_t *api_await_trace(struct api *api, uint64_t id, struct error *err)
{
    for (int waited_ms = 0;; waited_ms += RETRY_MS) {
        json_t *trace =
            api_call(api, api_request("GET", "/v1/traces/" TRACE_ID_FORMAT "?wait=1", id), err);

        if (trace || err->code != E_UNAVAILABLE || waited_ms >= UPLINK_PATIENCE_MS)
            return trace;
        usleep(1000 * RETRY_MS);
    }
}
