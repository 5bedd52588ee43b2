/* The agent. Its main thread talks to the server, and each order has a thread. */
#pragma once

#include <pthread.h>

#include "client/agent/option_list.h"
#include "client/agent/server_clock.h"
#include "client/remote/api.h"
#include "client/remote/backoff.h"
#include "client/uplink/egress.h"

struct agent {
    struct option_list settings;
    const char *directory;
    char *name, *instance_prefix;
    json_t *labels;
    int64_t max_orders;

    struct api api; /* for the main thread */
    struct egress egress;
    ARRAY(struct duty *) duties;
    _Atomic uint64_t events;

    pthread_mutex_t clock_lock;
    struct server_clock clock;
};

/* Works until `quit_fd` is readable, or the server disowns it. */
int agent_run(const struct arguments *, int quit_fd, struct error *);

/* A copy, for any thread. */
struct server_clock agent_clock(struct agent *);

/* POSTs a body, which it takes. It gives up after the timeout, or when the agent is to quit. */
json_t *agent_call(struct agent *, struct api *, const char *path, json_t *body, int timeout_ms,
                   struct error *);

/* Notes a failure, and waits until the next try. Returns false if the agent is to quit. */
bool agent_back_off(struct agent *, struct backoff *, const struct error *cause);

/* Sets the name and the API from the state directory, enrolling first if that has no token. */
int agent_identify(struct agent *, struct error *);

/* Deletes its token, so that the next start enrols again. */
void agent_forget_identity(struct agent *);

/* Sends heartbeats and follows the orders in their answers. */
int agent_serve(struct agent *, struct error *);
