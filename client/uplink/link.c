#include "client/uplink/link.h"

#include "base/clock.h"
#include "proto/frame.h"

enum { RECEIVE_BYTES = 16 << 10, HEAD_MAX_BYTES = 64 << 10, UPGRADE_TIMEOUT_MS = 30000 };

enum link_state { LINK_CONNECTING, LINK_UPGRADING, LINK_OPEN };

struct link {
    const struct remote *remote;
    CURLM *multi;
    CURL *curl;
    enum link_state state;
    int64_t deadline_ms;
    struct evbuffer *input;
};

struct link *link_new(const struct remote *remote)
{
    struct link *link = allocate(1, sizeof *link);

    link->remote = remote;
    link->multi = allocated(curl_multi_init());
    link->curl = remote_handle(remote);
    link->deadline_ms = clock_steady_ms() + UPGRADE_TIMEOUT_MS;
    link->input = allocated(evbuffer_new());
    curl_easy_setopt(link->curl, CURLOPT_CONNECT_ONLY, 1L);
    /* Or each send would change the handling of signals, for all threads. */
    curl_easy_setopt(link->curl, CURLOPT_NOSIGNAL, 1L);
    curl_multi_add_handle(link->multi, link->curl);
    return link;
}

void link_free(struct link *link)
{
    if (!link)
        return;
    curl_multi_remove_handle(link->multi, link->curl);
    curl_easy_cleanup(link->curl);
    curl_multi_cleanup(link->multi);
    evbuffer_free(link->input);
    free(link);
}

struct evbuffer *link_input(struct link *link)
{
    return link->input;
}

ssize_t link_send(struct link *link, struct span bytes, struct error *err)
{
    size_t total = 0, sent = 0;

    for (; total < bytes.size; total += sent) {
        CURLcode code = curl_easy_send(link->curl, bytes.bytes + total, bytes.size - total, &sent);

        if (code == CURLE_AGAIN)
            break;
        if (code)
            return remote_fail(link->remote, link->curl, code, err);
    }
    return (ssize_t)total;
}

/* A fresh socket has room for this much. */
static int ask_to_upgrade(struct link *link, struct error *err)
{
    const char *host = link->remote->url + strlen("https://"), *path = strchrnul(host, '/');
    char *request = string_format("GET %s/v1/ingest HTTP/1.1\r\nHost: %.*s\r\n%s\r\n"
                                  "Connection: Upgrade\r\nUpgrade: " FRAME_UPGRADE "\r\n\r\n",
                                  path, (int)(path - host), host, link->remote->authorization);
    ssize_t sent = link_send(link, span_of_string(request), err);

    free(request);
    link->state = LINK_UPGRADING;
    return sent < 0 ? -1 : 0;
}

static int connect_further(struct link *link, struct error *err)
{
    int count;

    curl_multi_perform(link->multi, &count);
    const CURLMsg *done = curl_multi_info_read(link->multi, &count);

    if (done && done->data.result)
        return remote_fail(link->remote, link->curl, done->data.result, err);
    return done ? ask_to_upgrade(link, err) : 0;
}

/* The end of the connection is reported only once there is nothing else to report. */
static int receive(struct link *link, struct error *err)
{
    for (bool is_first = true;; is_first = false) {
        char bytes[RECEIVE_BYTES];
        size_t size = 0;
        CURLcode code = curl_easy_recv(link->curl, bytes, sizeof bytes, &size);

        if (code == CURLE_AGAIN || (!size && !is_first))
            return 0;
        if (!size)
            return fail(err, E_UNAVAILABLE, "%s closed the connection", link->remote->url);
        evbuffer_add(link->input, bytes, size);
    }
}

/* A refusal's body may come in pieces, and is of use only when it is whole. */
static bool is_body_whole(struct span head, struct span body)
{
    static const char name[] = "\r\nContent-Length: ";
    const uint8_t *header = memmem(head.bytes, head.size, name, strlen(name));

    return !header || strtoull((const char *)header + strlen(name), nullptr, 10) <= body.size;
}

static int read_upgrade(struct link *link, struct error *err)
{
    size_t size = evbuffer_get_length(link->input);
    const uint8_t *start = evbuffer_pullup(link->input, -1);
    const uint8_t *blank = size ? memmem(start, size, "\r\n\r\n", 4) : nullptr;

    if (!blank)
        return size > HEAD_MAX_BYTES ? fail(err, E_INTERNAL, "the answer is not HTTP") : 0;
    struct span head = span_of(start, blank + 4 - start);
    struct span body = span_of(blank + 4, size - head.size);
    struct reader status_line = reader_over(head, ORDER_UNKNOWN);

    read_span(&status_line, strlen("HTTP/1.1 "));
    long status = (long)read_digits(&status_line, 10);

    if (status != 101)
        return is_body_whole(head, body) ? remote_refusal(status, body, err) : 0;
    evbuffer_drain(link->input, head.size);
    link->state = LINK_OPEN;
    return 0;
}

int link_advance(struct link *link, struct error *err)
{
    if (link->state == LINK_CONNECTING ? connect_further(link, err) : receive(link, err))
        return -1;
    if (link->state == LINK_UPGRADING && read_upgrade(link, err))
        return -1;
    if (link->state != LINK_OPEN && clock_steady_ms() > link->deadline_ms)
        return fail(err, E_UNAVAILABLE, "%s does not answer", link->remote->url);
    return link->state == LINK_OPEN;
}

void link_wait(struct link *link, bool wants_to_send, struct pollfd *others, size_t count,
               int timeout_ms)
{
    struct pollfd *all = allocate(count + 1, sizeof *all);

    if (count)
        memcpy(all, others, count * sizeof *all);
    all[count] = (struct pollfd){-1, POLLIN | (wants_to_send ? POLLOUT : 0)};
    if (link && link->state == LINK_CONNECTING) {
        /* libcurl has the sockets. The others can wait a little. */
        curl_multi_poll(link->multi, nullptr, 0, MIN(timeout_ms, 10), nullptr);
        timeout_ms = 0;
    } else if (link) {
        curl_easy_getinfo(link->curl, CURLINFO_ACTIVESOCKET, &all[count].fd);
    }
    poll(all, count + 1, timeout_ms);
    if (count)
        memcpy(others, all, count * sizeof *all);
    free(all);
}
