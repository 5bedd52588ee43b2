/* What the files that implement http.h share. */
#pragma once

#include <llhttp.h>
#include <sys/queue.h>

#include "server/http/http.h"

struct http {
    struct http_options options;
    struct http_counts counts;
    struct evconnlistener *listener;
    struct event *accept_again;
    char *address;
    TAILQ_HEAD(, connection) connections; /* by when they began to await a request */
};

enum response_state { RESPONSE_NONE, RESPONSE_STREAMING, RESPONSE_ENDED, RESPONSE_CUT };

struct connection {
    struct exchange exchange; /* first, so that one converts to the other */
    struct http *http;
    struct bufferevent *socket;
    char *peer;
    struct event *tidy;     /* moves on after a response, outside any handler's call */
    struct event *deadline; /* for the headers to arrive, or for the peer to go */
    TAILQ_ENTRY(connection) link;

    llhttp_t parser;
    struct buffer header_name, header_value;
    size_t header_bytes;
    bool has_request, is_held, is_closing, is_surplus;

    enum response_state response;
    bool is_chunked, keeps_alive;
};

/* Takes the socket and the peer's address. */
void connection_open(struct http *, int fd, char *peer);
void connection_close(struct connection *);
