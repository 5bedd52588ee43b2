/* The ports to which trace-cmd sends each CPU's sub-buffers, by TCP or UDP. */
#pragma once

#include "client/relay/forwarder.h"
#include "formats/ftrace/dat.h"

/* All zeros is none. */
struct rings {
    size_t count;
    int type;
    struct relayed_ring *items;
    struct pollfd *fds; /* each ring's, and then one to wake on */
};

/* rings_close() is needed even on failure. */
int rings_open(struct rings *, size_t count, int socket_type, struct error *);
void rings_close(struct rings *);

uint16_t rings_port(const struct rings *, size_t cpu);

/* Forwards sub-buffers and watermarks until `wake_fd` is readable, and then all that has come. */
int rings_forward(struct rings *, const struct dat *, struct forwarder *, int wake_fd,
                  struct error *);
