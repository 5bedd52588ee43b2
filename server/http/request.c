/* A connection's life, and reading its requests. */
#include "server/http/connection.h"

#include <ctype.h>
#include <event2/buffer.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>

#include "proto/socket_options.h"

enum { HEADERS_MAX_BYTES = 64 << 10, BODY_MAX_BYTES = 1 << 20, INPUT_MAX_BYTES = 256 << 10 };

static const struct timeval headers_timeout = {.tv_sec = 60}, body_timeout = {.tv_sec = 300},
                            write_timeout = {.tv_sec = 600}, closing_timeout = {.tv_sec = 10};

static void refuse(struct connection *connection, enum error_code code, const char *message)
{
    struct error err;

    error_set(&err, code, "%s", message);
    connection->keeps_alive = false;
    exchange_fail(&connection->exchange, &err);
}

static int gather_header(struct connection *connection, struct buffer *out, const char *bytes,
                         size_t size)
{
    if ((connection->header_bytes += size + 1) > HEADERS_MAX_BYTES) {
        refuse(connection, E_TOO_LARGE, "the URL and headers are limited to 64 KiB");
        return HPE_USER;
    }
    put_bytes(out, bytes, size);
    return 0;
}

static int on_url(llhttp_t *parser, const char *bytes, size_t size)
{
    return gather_header(parser->data, &((struct exchange *)parser->data)->target, bytes, size);
}

static int on_header_name(llhttp_t *parser, const char *bytes, size_t size)
{
    return gather_header(parser->data, &((struct connection *)parser->data)->header_name, bytes,
                         size);
}

static int on_header_value(llhttp_t *parser, const char *bytes, size_t size)
{
    return gather_header(parser->data, &((struct connection *)parser->data)->header_value, bytes,
                         size);
}

static int on_header_complete(llhttp_t *parser)
{
    struct connection *connection = parser->data;
    struct buffer *name = &connection->header_name, *value = &connection->header_value;

    for (size_t i = 0; i < name->size; i++)
        name->bytes[i] = tolower(name->bytes[i]);
    json_object_set_new(connection->exchange.headers, buffer_string(name),
                        json_text(buffer_span(value)));
    name->size = value->size = 0;
    return 0;
}

static int on_headers_complete(llhttp_t *parser)
{
    struct connection *connection = parser->data;
    struct exchange *exchange = &connection->exchange;
    const char *expect = json_string_at(exchange->headers, "expect");

    evtimer_del(connection->deadline);
    bufferevent_set_timeouts(connection->socket, &body_timeout, &write_timeout);
    exchange->method = llhttp_method_name(parser->method);
    connection->is_chunked = parser->http_minor > 0;
    connection->keeps_alive = connection->is_chunked && llhttp_should_keep_alive(parser);
    connection->has_request = !parser->content_length && !(parser->flags & F_CHUNKED);
    if (connection->is_surplus)
        refuse(connection, E_UNAVAILABLE, "the server has as many connections as it allows");
    else
        connection->http->options.route(connection->http->options.context, exchange);
    if (expect && strcasecmp(expect, "100-continue") == 0 && !connection->response)
        evbuffer_add_printf(bufferevent_get_output(connection->socket),
                            "HTTP/1.1 100 Continue\r\n\r\n");
    return 0;
}

static int on_body(llhttp_t *parser, const char *bytes, size_t size)
{
    struct connection *connection = parser->data;
    struct exchange *exchange = &connection->exchange;

    if (connection->response)
        return 0;
    if (exchange->handler->on_body)
        exchange->handler->on_body(exchange, span_of(bytes, size));
    else if (exchange->body.size + size > BODY_MAX_BYTES)
        refuse(connection, E_TOO_LARGE, "this route's body is limited to 1 MiB");
    else
        put_bytes(&exchange->body, bytes, size);
    return 0;
}

static int on_message_complete(llhttp_t *parser)
{
    return HPE_PAUSED;
}

static void await_request(struct connection *connection)
{
    static const llhttp_settings_t settings = {
        .on_url = on_url,
        .on_header_field = on_header_name,
        .on_header_value = on_header_value,
        .on_header_value_complete = on_header_complete,
        .on_headers_complete = on_headers_complete,
        .on_body = on_body,
        .on_message_complete = on_message_complete,
    };

    TAILQ_REMOVE(&connection->http->connections, connection, link);
    TAILQ_INSERT_TAIL(&connection->http->connections, connection, link);
    llhttp_init(&connection->parser, HTTP_REQUEST, &settings);
    connection->parser.data = connection;
    connection->exchange.headers = json_object();
    connection->header_bytes = 0;
    connection->has_request = connection->is_held = connection->keeps_alive = false;
    connection->response = RESPONSE_NONE;
    evtimer_add(connection->deadline, &headers_timeout);
}

static void complete_request(struct connection *connection)
{
    struct exchange *exchange = &connection->exchange;

    connection->has_request = true;
    bufferevent_set_timeouts(connection->socket, nullptr, &write_timeout);
    if (!connection->response && exchange->handler->on_complete)
        exchange->handler->on_complete(exchange);
}

/* Reading goes on after a request, but only to notice a peer that hangs up. */
static void on_readable(struct bufferevent *socket, void *context)
{
    struct connection *connection = context;
    struct evbuffer *input = bufferevent_get_input(socket);
    struct evbuffer_iovec piece;

    if (connection->is_closing)
        evbuffer_drain(input, evbuffer_get_length(input));
    while (!connection->is_held && llhttp_get_errno(&connection->parser) == HPE_OK &&
           evbuffer_get_length(input) && evbuffer_peek(input, -1, nullptr, &piece, 1) > 0) {
        const char *bytes = piece.iov_base;
        llhttp_errno_t status = llhttp_execute(&connection->parser, bytes, piece.iov_len);

        evbuffer_drain(input, status == HPE_PAUSED
                                  ? (size_t)(llhttp_get_error_pos(&connection->parser) - bytes)
                                  : piece.iov_len);
        if (status == HPE_PAUSED)
            complete_request(connection);
        else if (status != HPE_OK)
            refuse(connection, E_INVALID, llhttp_get_error_reason(&connection->parser));
    }
    if (!connection->socket) /* it has been upgraded */
        return;
    /* libevent would call again and again, for as long as the input stays full. */
    if (evbuffer_get_length(input) >= INPUT_MAX_BYTES)
        bufferevent_disable(socket, EV_READ);
    else
        bufferevent_enable(socket, EV_READ);
}

static void release_exchange(struct exchange *exchange)
{
    if (exchange->handler)
        exchange->handler->on_close(exchange);
    buffer_free(&exchange->target);
    buffer_free(&exchange->body);
    json_decref(exchange->headers);
    *exchange = (struct exchange){};
}

/*
 * Closing a socket that has unread input would destroy the response on its way. So the server only
 * says that it has finished, and discards what comes until the peer goes.
 */
static void close_when_written(struct connection *connection)
{
    if (evbuffer_get_length(bufferevent_get_output(connection->socket)))
        return;
    if (connection->response != RESPONSE_CUT)
        SSL_shutdown(bufferevent_openssl_get_ssl(connection->socket));
    shutdown(bufferevent_getfd(connection->socket), SHUT_WR);
    evtimer_add(connection->deadline, &closing_timeout);
}

static void on_tidy(int fd, short what, void *context)
{
    struct connection *connection = context;

    if (!connection->socket) {
        connection_close(connection);
        return;
    }
    if (connection->response >= RESPONSE_ENDED && !connection->is_closing) {
        release_exchange(&connection->exchange);
        if ((connection->is_closing =
                 !connection->keeps_alive || connection->response == RESPONSE_CUT))
            close_when_written(connection);
        else
            await_request(connection);
    }
    on_readable(connection->socket, connection);
}

static void on_written(struct bufferevent *socket, void *context)
{
    struct connection *connection = context;
    struct exchange *exchange = &connection->exchange;

    if (connection->is_closing)
        close_when_written(connection);
    else if (connection->response == RESPONSE_STREAMING && exchange->handler->on_drained)
        exchange->handler->on_drained(exchange);
}

static void on_socket_event(struct bufferevent *socket, short what, void *connection)
{
    if (what != BEV_EVENT_CONNECTED)
        connection_close(connection);
}

static void on_deadline(int fd, short what, void *connection)
{
    connection_close(connection);
}

static bool is_full(const struct http *http)
{
    return http->counts.connections + *http->options.upgraded_count >=
           http->options.max_connections;
}

static void close_longest_idle(struct http *http)
{
    struct connection *connection;

    TAILQ_FOREACH (connection, &http->connections, link) {
        if (!connection->exchange.handler &&
            !evbuffer_get_length(bufferevent_get_output(connection->socket))) {
            connection_close(connection);
            return;
        }
    }
}

void connection_open(struct http *http, int fd, char *peer)
{
    struct connection *connection = allocate(1, sizeof *connection);

    if (is_full(http))
        close_longest_idle(http);
    connection->is_surplus = is_full(http);
    http->counts.connections++;
    socket_tune(fd);
    connection->http = http;
    connection->peer = peer;
    connection->socket = allocated(bufferevent_openssl_socket_new(
        http->options.events, fd, allocated(SSL_new(*http->options.tls)), BUFFEREVENT_SSL_ACCEPTING,
        BEV_OPT_CLOSE_ON_FREE | BEV_OPT_DEFER_CALLBACKS));
    connection->tidy = allocated(event_new(http->options.events, -1, 0, on_tidy, connection));
    connection->deadline = allocated(evtimer_new(http->options.events, on_deadline, connection));
    TAILQ_INSERT_TAIL(&http->connections, connection, link);

    bufferevent_setcb(connection->socket, on_readable, on_written, on_socket_event, connection);
    bufferevent_setwatermark(connection->socket, EV_READ, 0, INPUT_MAX_BYTES);
    bufferevent_setwatermark(connection->socket, EV_WRITE, 256 * KIB, 0);
    bufferevent_set_max_single_write(connection->socket, 256 * KIB);
    bufferevent_enable(connection->socket, EV_READ | EV_WRITE);
    await_request(connection);
}

void connection_close(struct connection *connection)
{
    connection->response = RESPONSE_CUT;
    release_exchange(&connection->exchange);
    TAILQ_REMOVE(&connection->http->connections, connection, link);
    connection->http->counts.connections--;
    if (connection->socket)
        bufferevent_free(connection->socket);
    event_free(connection->tidy);
    event_free(connection->deadline);
    buffer_free(&connection->header_name);
    buffer_free(&connection->header_value);
    free(connection->peer);
    free(connection);
}

void exchange_hold_body(struct exchange *exchange, bool is_held)
{
    struct connection *connection = (struct connection *)exchange;

    if (connection->is_held && !is_held)
        event_active(connection->tidy, 0, 0);
    connection->is_held = is_held;
}
