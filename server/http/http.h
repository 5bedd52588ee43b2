/* HTTP/1.1 over TLS, with bodies streamed both ways. */
#pragma once

#include <event2/bufferevent.h>
#include <openssl/ssl.h>

#include "base/json.h"

struct exchange;

/* How a route takes part in an exchange. Only on_close is required. */
struct exchange_handler {
    void (*on_body)(struct exchange *,
                    struct span);           /* if NULL, the body is gathered, up to 1 MiB */
    void (*on_complete)(struct exchange *); /* the whole request has arrived */
    void (*on_drained)(struct exchange *);  /* the response has room again */

    /*
     * Called once, however the exchange ends, and never from within a call that the handler made.
     */
    void (*on_close)(struct exchange *);
};

/* One request and its response. */
struct exchange {
    const char *method;
    struct buffer target, body;
    json_t *headers; /* by lower-case name */

    const struct exchange_handler *handler;
    void *state; /* the handler's */
};

/* Called once a request's headers are in. It sets a handler, or responds at once. */
typedef void http_route_fn(void *context, struct exchange *);

struct http_options {
    struct event_base *events;
    SSL_CTX *const *tls; /* looked at for each connection, so that it can be replaced */
    http_route_fn *route;
    void *context;

    /* Past the limit, the connection that has been idle longest is closed, or the new one gets 503.
     */
    size_t max_connections;
    const size_t *upgraded_count; /* the sockets that were handed over count too */
};

struct http_counts {
    size_t connections;
    int64_t responses[6]; /* by the first digit of their status */
};

struct http *http_listen(const char *address, struct http_options, struct error *);
void http_stop_listening(struct http *);
/* Closes every connection. */
void http_free(struct http *);

const struct http_counts *http_counts(const struct http *);

/* Whether a whole response still waits for its socket. */
bool http_has_unsent(const struct http *);

/* The address that it listens on, with the port that the system chose if it was 0. */
const char *http_address(const struct http *);

/* Once an exchange has ended, all of these do nothing. `headers` is an object, or NULL. */
void exchange_begin(struct exchange *, int status, const char *content_type, json_t *headers);
void exchange_write(struct exchange *, struct span);
void exchange_end(struct exchange *);

/* A whole response. The content type or the document is NULL for 204. */
void exchange_send(struct exchange *, int status, const char *content_type, json_t *headers,
                   struct span body);
void exchange_reply(struct exchange *, int status, const json_t *document, json_t *headers);

/*
 * Answers with the error or, if the response has begun, cuts the connection so that it cannot look
 * whole.
 */
void exchange_fail(struct exchange *, const struct error *);

bool exchange_has_ended(const struct exchange *);

/* The client's address and port. */
const char *exchange_peer(const struct exchange *);

/* Whether the reader is behind. If so, on_drained follows. */
bool exchange_is_congested(const struct exchange *);

/* Stops and resumes the flow of the request's body. */
void exchange_hold_body(struct exchange *, bool);

/* From on_complete: answers 101 and ends the exchange. The caller owns the socket. */
struct bufferevent *exchange_upgrade(struct exchange *, const char *protocol);
