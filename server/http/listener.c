/* Accepting connections. */
#include "server/http/connection.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <netdb.h>

#include "base/clock.h"
#include "base/log.h"

static char *address_text(const struct sockaddr *address, socklen_t size)
{
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";

    getnameinfo(address, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    return string_format(strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
}

static void on_accept(struct evconnlistener *listener, int fd, struct sockaddr *peer, int size,
                      void *http)
{
    connection_open(http, fd, address_text(peer, size));
}

/* Out of descriptors, the socket would stay readable and spin the loop. */
static void on_accept_error(struct evconnlistener *listener, void *context)
{
    struct http *http = context;
    struct error err;

    error_set_errno(&err, "accept");
    log_error("new connections must wait", &err);
    evconnlistener_disable(listener);
    evtimer_add(http->accept_again, &(struct timeval){.tv_sec = 1});
}

static void accept_again(int fd, short what, void *http)
{
    evconnlistener_enable(((struct http *)http)->listener);
}

static struct addrinfo *resolve(const char *address, struct error *err)
{
    struct addrinfo hints = {.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM},
                    *found = nullptr;
    const char *colon = strrchr(address, ':');
    int64_t port;

    if (!colon || colon == address || !parse_integer(colon + 1, &port) || port < 0 ||
        port > UINT16_MAX) {
        error_set(err, E_INVALID, "\"%s\" is not HOST:PORT, such as 0.0.0.0:7443 or [::]:7443",
                  address);
        return nullptr;
    }
    int brackets = *address == '[' && colon[-1] == ']';
    char *host = string_format("%.*s", (int)(colon - address) - 2 * brackets, address + brackets);
    int status = getaddrinfo(host, colon + 1, &hints, &found);

    if (status)
        error_set(err, E_INVALID, "%s: %s", host, gai_strerror(status));
    free(host);
    return found;
}

static char *local_address(int fd)
{
    struct sockaddr_storage address = {};
    socklen_t size = sizeof address;

    getsockname(fd, (struct sockaddr *)&address, &size);
    return address_text((struct sockaddr *)&address, size);
}

struct http *http_listen(const char *address, struct http_options options, struct error *err)
{
    struct addrinfo *found = resolve(address, err);

    if (!found)
        return nullptr;
    struct http *http = allocate(1, sizeof *http);

    http->options = options;
    TAILQ_INIT(&http->connections);
    http->listener =
        evconnlistener_new_bind(options.events, on_accept, http,
                                LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE,
                                SOMAXCONN, found->ai_addr, (int)found->ai_addrlen);
    if (http->listener) {
        evconnlistener_set_error_cb(http->listener, on_accept_error);
        http->accept_again = allocated(evtimer_new(options.events, accept_again, http));
        http->address = local_address(evconnlistener_get_fd(http->listener));
    } else {
        error_set_errno(err, "listening on %s", address);
        free(http);
        http = nullptr;
    }
    freeaddrinfo(found);
    return http;
}

void http_stop_listening(struct http *http)
{
    if (http->listener)
        evconnlistener_free(http->listener);
    http->listener = nullptr;
    evtimer_del(http->accept_again);
}

void http_free(struct http *http)
{
    if (!http)
        return;
    for (struct connection *connection = TAILQ_FIRST(&http->connections), *next; connection;
         connection = next) {
        next = TAILQ_NEXT(connection, link);
        connection_close(connection);
    }
    http_stop_listening(http);
    event_free(http->accept_again);
    free(http->address);
    free(http);
}

const char *http_address(const struct http *http)
{
    return http->address;
}

const struct http_counts *http_counts(const struct http *http)
{
    return &http->counts;
}

bool http_has_unsent(const struct http *http)
{
    const struct connection *connection;

    TAILQ_FOREACH (connection, &http->connections, link)
        if (connection->socket && connection->response != RESPONSE_STREAMING &&
            evbuffer_get_length(bufferevent_get_output(connection->socket)))
            return true;
    return false;
}
