/* What the files that implement http.h share. */
#pragma once

#include <llhttp.h>
#include <sys/queue.h>

#include "server/http.h"

struct http {
    struct event_base *events;
    SSL_CTX *tls;
    http_route_fn *route;
    void *context;
    struct evconnlistener *listener;
    struct event *accept_again;
    char *address;
    LIST_HEAD(, connection) connections;
};

enum response_state { RESPONSE_NONE, RESPONSE_STREAMING, RESPONSE_ENDED, RESPONSE_CUT };

struct connection {
    struct exchange exchange; /* first, so that one converts to the other */
    struct http *http;
    struct bufferevent *socket;
    char *peer;
    struct event *tidy;     /* moves on after a response, outside any handler's call */
    struct event *deadline; /* for the headers to arrive, or for the peer to go */
    LIST_ENTRY(connection) link;

    llhttp_t parser;
    struct buffer header_name, header_value;
    size_t header_bytes;
    bool has_request, is_held, is_closing;

    enum response_state response;
    bool is_chunked, keeps_alive;
};

/* Takes the socket and the peer's address. */
void connection_open(struct http *, int fd, char *peer);
void connection_close(struct connection *);
