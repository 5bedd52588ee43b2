/*
 * Takes the tracers' own network protocols on loopback. Each connection has a thread that reads it
 * in order, so a slow server pushes back on the tracer through its socket.
 */
#pragma once

#include "client/uplink/egress.h"

struct relay {
    struct egress *egress;
    const json_t *description; /* what the user said of every trace */
    struct lttng_sessions *sessions;
};

/* Serves a connection until it ends. The caller closes it. */
typedef int connection_fn(const struct relay *, int fd, struct error *);

connection_fn serve_lttng_control, serve_lttng_data, serve_trace_cmd;

struct service {
    const char *name;
    uint16_t port; /* 0 takes a free one */
    connection_fn *serve;
};

/* Runs until SIGINT or SIGTERM, and then until all that it took is durable. */
int relay_run(struct egress *, const json_t *description, struct service *, size_t count,
              struct error *);

/* A trace's description, with the tracer's name and host unless the user gave others. */
json_t *relay_describe(const struct relay *, struct span name, struct span host);
