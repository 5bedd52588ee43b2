/* Ports on loopback, and blocking transfers on what connects to them. */
#pragma once

#include <poll.h>

#include "base/buffer.h"

/* "localhost" may mean either family. A machine without IPv6 has -1 for that. */
enum { PORT_SOCKETS = 2 };

/* Opens SOCK_STREAM or SOCK_DGRAM sockets that do not block. A *number of 0 gets a free one. */
int port_open(struct pollfd sockets[PORT_SOCKETS], int type, uint16_t *number, struct error *);
void port_close(struct pollfd sockets[PORT_SOCKETS]);

/* Returns 1 having appended `size` bytes, 0 if the connection ended before the first, or -1. */
int socket_receive(int fd, size_t size, struct buffer *, struct error *);

/* The same, where the connection may not end. */
int socket_expect(int fd, size_t size, struct buffer *, struct error *);

int socket_send(int fd, struct span, struct error *);
