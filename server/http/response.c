/* Writing responses. */
#include "server/http/connection.h"

#include <event2/buffer.h>
#include <event2/event.h>

enum { OUTPUT_MAX_BYTES = 1 << 20 };

static struct evbuffer *output_of(const struct connection *connection)
{
    return bufferevent_get_output(connection->socket);
}

/* Header values are the server's own, or JSON with its control characters escaped. */
static void put_head(struct connection *connection, int status, const char *content_type,
                     json_t *headers)
{
    struct evbuffer *out = output_of(connection);
    const char *name;
    json_t *value;

    connection->http->counts.responses[MIN(status / 100, 5)]++;
    connection->keeps_alive &= connection->has_request;
    evbuffer_add_printf(
        out, "HTTP/1.1 %d %s\r\nCache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n",
        status, status < 300 ? "OK" : "Error");
    if (content_type)
        evbuffer_add_printf(out, "Content-Type: %s\r\n", content_type);
    if (status == 401)
        evbuffer_add_printf(out, "WWW-Authenticate: Bearer\r\n");
    if (!connection->keeps_alive)
        evbuffer_add_printf(out, "Connection: close\r\n");
    json_object_foreach (headers, name, value)
        evbuffer_add_printf(out, "%s: %s\r\n", name, json_string_value(value));
}

static void finish(struct connection *connection, enum response_state state)
{
    connection->response = state;
    event_active(connection->tidy, 0, 0);
}

void exchange_begin(struct exchange *exchange, int status, const char *content_type,
                    json_t *headers)
{
    struct connection *connection = (struct connection *)exchange;

    if (connection->response)
        return;
    put_head(connection, status, content_type, headers);
    evbuffer_add_printf(output_of(connection), "%s\r\n",
                        connection->is_chunked ? "Transfer-Encoding: chunked\r\n" : "");
    connection->response = RESPONSE_STREAMING;
}

/* An empty chunk is the last. */
static void put_chunk(struct connection *connection, struct span bytes)
{
    struct evbuffer *out = output_of(connection);

    evbuffer_expand(out, bytes.size + 32);
    if (connection->is_chunked)
        evbuffer_add_printf(out, "%zx\r\n", bytes.size);
    evbuffer_add(out, bytes.bytes, bytes.size);
    if (connection->is_chunked)
        evbuffer_add(out, "\r\n", 2);
}

void exchange_write(struct exchange *exchange, struct span bytes)
{
    struct connection *connection = (struct connection *)exchange;

    if (connection->response == RESPONSE_STREAMING && bytes.size)
        put_chunk(connection, bytes);
}

void exchange_end(struct exchange *exchange)
{
    struct connection *connection = (struct connection *)exchange;

    if (connection->response != RESPONSE_STREAMING)
        return;
    put_chunk(connection, span_of("", 0));
    finish(connection, RESPONSE_ENDED);
}

void exchange_send(struct exchange *exchange, int status, const char *content_type, json_t *headers,
                   struct span body)
{
    struct connection *connection = (struct connection *)exchange;

    if (connection->response)
        return;
    put_head(connection, status, content_type, headers);
    if (content_type)
        evbuffer_add_printf(output_of(connection), "Content-Length: %zu\r\n", body.size);
    evbuffer_add_printf(output_of(connection), "\r\n");
    if (body.size && connection->parser.method != HTTP_HEAD)
        evbuffer_add(output_of(connection), body.bytes, body.size);
    finish(connection, RESPONSE_ENDED);
}

void exchange_reply(struct exchange *exchange, int status, const json_t *document, json_t *headers)
{
    struct buffer body = {};

    if (document) {
        put_json(&body, document, false);
        put_byte(&body, '\n');
    }
    exchange_send(exchange, status, document ? "application/json" : nullptr, headers,
                  buffer_span(&body));
    buffer_free(&body);
}

void exchange_fail(struct exchange *exchange, const struct error *err)
{
    struct connection *connection = (struct connection *)exchange;
    json_t *document = json_pack("{so}", "error", json_from_error(err));

    if (connection->response == RESPONSE_STREAMING)
        finish(connection, RESPONSE_CUT);
    exchange_reply(exchange, error_http_status(err->code), document, nullptr);
    json_decref(document);
}

bool exchange_has_ended(const struct exchange *exchange)
{
    return ((const struct connection *)exchange)->response >= RESPONSE_ENDED;
}

const char *exchange_peer(const struct exchange *exchange)
{
    return ((const struct connection *)exchange)->peer;
}

bool exchange_is_congested(const struct exchange *exchange)
{
    return evbuffer_get_length(output_of((const struct connection *)exchange)) > OUTPUT_MAX_BYTES;
}

struct bufferevent *exchange_upgrade(struct exchange *exchange, const char *protocol)
{
    struct connection *connection = (struct connection *)exchange;
    struct bufferevent *socket = connection->socket;

    evbuffer_add_printf(
        output_of(connection),
        "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\n", protocol);
    connection->socket = nullptr;
    finish(connection, RESPONSE_ENDED);
    return socket;
}
