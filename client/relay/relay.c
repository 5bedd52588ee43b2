#include "client/relay/relay.h"

#include <pthread.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "client/cli/signals.h"
#include "client/output/display.h"
#include "client/relay/lttng_session.h"
#include "client/relay/port.h"
#include "client/uplink/leftovers.h"

enum { MAX_CONNECTIONS = 512, REAP_EVERY_MS = 1000, TEXT_MAX_BYTES = 255 };

/* LTTng hangs up a moment after `lttng destroy` returns. Only then does its trace look whole. */
enum { GRACE_MS = 2000, GRACE_STEP_MS = 10 };

struct connection {
    const struct relay *relay;
    const struct service *service;
    int fd;
    pthread_t thread;
};

struct connections {
    struct connection *items[MAX_CONNECTIONS];
    size_t count;
};

/* Repair may make each byte three. */
static void set_unless_given(json_t *description, const char *key, struct span text)
{
    json_t *value = json_text(text);

    if (json_string_length(value) > TEXT_MAX_BYTES) {
        json_decref(value);
        value = json_text(span_of(text.bytes, TEXT_MAX_BYTES / 3));
    }
    if (text.size && !json_string_length(json_object_get(description, key)))
        json_object_set(description, key, value);
    json_decref(value);
}

json_t *relay_describe(const struct relay *relay, struct span name, struct span host)
{
    json_t *description = json_deep_copy(relay->description);

    set_unless_given(description, "name", name);
    set_unless_given(description, "host", host);
    return description;
}

static void *serve(void *context)
{
    const struct connection *connection = context;
    struct error err;

    if (connection->service->serve(connection->relay, connection->fd, &err))
        notice("%s: %s", connection->service->name, err.message);
    shutdown(connection->fd, SHUT_RDWR);
    return nullptr;
}

/* Frees the connections that have ended, or waits for all to. Returns how many are left. */
static size_t reap(struct connections *connections, bool waits)
{
    for (size_t i = connections->count; i--;) {
        struct connection *connection = connections->items[i];

        if ((waits ? pthread_join : pthread_tryjoin_np)(connection->thread, nullptr))
            continue;
        connections->items[i] = connections->items[--connections->count];
        close(connection->fd);
        free(connection);
    }
    return connections->count;
}

static void admit(struct connections *connections, struct connection accepted)
{
    if (accepted.fd < 0)
        return;
    struct connection *connection = allocate(1, sizeof *connection);

    *connection = accepted;
    if (reap(connections, false) < MAX_CONNECTIONS &&
        !pthread_create(&connection->thread, nullptr, serve, connection)) {
        connections->items[connections->count++] = connection;
        return;
    }
    notice("%s: refused, because there are too many connections", accepted.service->name);
    close(accepted.fd);
    free(connection);
}

/* `fds` has each service's sockets, and then the signals. */
static void accept_until_signal(const struct relay *relay, const struct service *services,
                                struct pollfd *fds, size_t socket_count,
                                struct connections *connections)
{
    while (!fds[socket_count].revents) {
        poll(fds, socket_count + 1, REAP_EVERY_MS);
        reap(connections, false);
        for (size_t i = 0; i < socket_count; i++)
            if (fds[i].revents)
                admit(connections,
                      (struct connection){relay, &services[i / PORT_SOCKETS],
                                          accept4(fds[i].fd, nullptr, nullptr, SOCK_CLOEXEC)});
    }
}

/* What the sockets hold already can still be read. */
static void hang_up(struct connections *connections)
{
    for (int waited_ms = 0; waited_ms < GRACE_MS && reap(connections, false);
         waited_ms += GRACE_STEP_MS)
        poll(nullptr, 0, GRACE_STEP_MS);
    if (connections->count)
        notice("stopping once the server has all the data; another signal abandons it");
    for (size_t i = 0; i < connections->count; i++)
        shutdown(connections->items[i]->fd, SHUT_RDWR);
    reap(connections, true);
}

int relay_run(struct egress *egress, const json_t *description, struct service *services,
              size_t count, struct error *err)
{
    struct relay relay = {egress, description, lttng_sessions_new()};
    struct connections connections = {};
    struct pollfd *fds = allocate(count * PORT_SOCKETS + 1, sizeof *fds);
    sigset_t stopping = ending_signals(), usual;
    size_t opened = 0;

    signal(SIGPIPE, SIG_IGN);
    pthread_sigmask(SIG_BLOCK, &stopping, &usual);
    int signal_fd = signalfd(-1, &stopping, SFD_CLOEXEC);
    struct porter porter = {};
    int status =
        signal_fd < 0 ? fail_errno(err, "catching signals") : porter_start(&porter, egress, err);

    for (; !status && opened < count; opened++)
        if (port_open(&fds[opened * PORT_SOCKETS], SOCK_STREAM, &services[opened].port, err))
            status = fail_within(err, "%s", services[opened].name);
    for (size_t i = 0; !status && i < count; i++)
        notice("%s on localhost:%u", services[i].name, services[i].port);
    fds[count * PORT_SOCKETS] = (struct pollfd){signal_fd, POLLIN};
    if (!status) {
        accept_until_signal(&relay, services, fds, count * PORT_SOCKETS, &connections);
        sigwaitinfo(&stopping, nullptr);
    }
    while (opened--)
        port_close(&fds[opened * PORT_SOCKETS]);
    pthread_sigmask(SIG_SETMASK, &usual, nullptr);
    hang_up(&connections);
    porter_stop(&porter);
    close(signal_fd);
    lttng_sessions_free(relay.sessions);
    free(fds);
    return status;
}
