/*
 * A connection's plain text, through the parser, the router and the routes that only read. Each
 * part arrives by itself, and "TOKEN" stands for a token that may read.
 */
#include <event2/buffer.h>
#include <stdio.h>
#include <unistd.h>

#include "server/access/identity.h"
#include "server/api/routes.h"
#include "server/fleet/fleet.h"
#include "server/http/connection.h"
#include "tests/fuzz/fuzz.h"

static struct server server;
static struct buffer token;

/* These three stand in for server/api/relay.c, which hands a request to a worker. */
void relay_on_drained(struct relay *relay)
{
}

void relay_free(struct relay *relay)
{
}

/* SQL may loop for minutes. */
void relay_start(struct request *request)
{
    struct call call = {.name = request->name, request->parameters, request->body};
    struct error err;

    snprintf(call.trace, sizeof call.trace, TRACE_ID_FORMAT, request->trace);
    if (request->route->worker != answer_sql && call_here(request->route->worker, call, &err))
        exchange_fail(request->exchange, &err);
    else
        request_reply(request, 204, nullptr);
}

static void start_server()
{
    static struct settings settings = {.store = {"data"}};
    struct grant grant = {.project = {"default"}, SCOPE_READ | SCOPE_ORIGINALS, "fuzz"};
    struct error err;

    server = (struct server){&settings, allocated(event_base_new())};
    if (!(server.store = store_open(settings.store, STORE_TO_SERVE, &err)) ||
        !(server.identity = identity_load(&settings, &err)) ||
        access_issue(&server, &grant, &token, &err) ||
        !(server.http =
              http_listen("127.0.0.1:0",
                          (struct http_options){server.events, &server.identity->tls, route_request,
                                                &server, 2, &server.downlink_count},
                          &err))) {
        fprintf(stderr, "%s\n", err.message);
        exit(EXIT_FAILURE);
    }
    http_stop_listening(server.http);
    server.fleet = fleet_new(&server);
}

/* The TLS handshake never starts: the text goes where that layer would have put it. */
static void deliver(struct bufferevent *socket, struct span text)
{
    struct evbuffer *input = bufferevent_get_input(socket);

    evbuffer_unfreeze(input, false);
    for (const uint8_t *word; (word = memmem(text.bytes, text.size, "TOKEN", 5));
         text = span_of(word + 5, text.bytes + text.size - word - 5)) {
        evbuffer_add(input, text.bytes, word - text.bytes);
        evbuffer_add(input, token.bytes, token.size);
    }
    evbuffer_add(input, text.bytes, text.size);
    bufferevent_trigger(socket, EV_READ, 0);
    event_base_loop(server.events, EVLOOP_NONBLOCK);
}

void fuzz_http(struct span input)
{
    struct connection *connection;
    int ends[2];

    if (!server.http)
        start_server();
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends))
        abort();
    connection_open(server.http, ends[0], string_copy("the fuzzer"));
    for (struct reader parts = reader_over(input, ORDER_UNKNOWN);
         parts.left && (connection = TAILQ_FIRST(&server.http->connections));)
        deliver(connection->socket, read_part(&parts));
    if ((connection = TAILQ_FIRST(&server.http->connections)))
        connection_close(connection);
    event_base_loop(server.events, EVLOOP_NONBLOCK);
    close(ends[1]);
    assert(http_counts(server.http)->connections == 0 && LIST_EMPTY(&server.leases));
}
