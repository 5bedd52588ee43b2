#include "client/relay/port.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "base/file.h"

enum { FREE_PORT_ATTEMPTS = 20 };

/* The kernel drops what does not fit, and nothing slows a sender of datagrams. */
enum { DATAGRAM_ROOM_BYTES = 64 << 20 };

static void set_options(int fd, int type)
{
    int on = 1, room = DATAGRAM_ROOM_BYTES;

    if (type == SOCK_STREAM) {
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
        return;
    }
    setsockopt(fd, SOL_SOCKET, SO_RXQ_OVFL, &on, sizeof on);
    if (setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof room)) /* only root may */
        setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &room, sizeof room);
}

/* Fills in the address's port. On failure errno is the cause. */
static int open_socket(struct sockaddr *address, socklen_t size, int type)
{
    int fd = socket(address->sa_family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0)
        return -1;
    set_options(fd, type);
    if (!bind(fd, address, size) && (type == SOCK_DGRAM || !listen(fd, SOMAXCONN)) &&
        !getsockname(fd, address, &size))
        return fd;
    int cause = errno;

    close(fd);
    errno = cause;
    return -1;
}

int port_open(struct pollfd sockets[PORT_SOCKETS], int type, uint16_t *number, struct error *err)
{
    for (int attempts = *number ? 1 : FREE_PORT_ATTEMPTS; attempts--; port_close(sockets)) {
        struct sockaddr_in v4 = {AF_INET, htons(*number), {htonl(INADDR_LOOPBACK)}};

        sockets[0] = sockets[1] = (struct pollfd){-1, POLLIN};
        if ((sockets[0].fd = open_socket((struct sockaddr *)&v4, sizeof v4, type)) < 0)
            return fail_errno(err, "listening on port %u", *number);
        struct sockaddr_in6 v6 = {AF_INET6, v4.sin_port, .sin6_addr = IN6ADDR_LOOPBACK_INIT};

        sockets[1].fd = open_socket((struct sockaddr *)&v6, sizeof v6, type);
        if (sockets[1].fd >= 0 || errno != EADDRINUSE) {
            *number = ntohs(v4.sin_port);
            return 0;
        }
    }
    return fail(err, E_IO, "listening on port %u: it is in use for IPv6", *number);
}

void port_close(struct pollfd sockets[PORT_SOCKETS])
{
    for (int i = 0; i < PORT_SOCKETS; sockets[i++].fd = -1)
        if (sockets[i].fd >= 0)
            close(sockets[i].fd);
}

int socket_receive(int fd, size_t size, struct buffer *out, struct error *err)
{
    if (recv(fd, &(char){}, 1, MSG_PEEK) <= 0)
        return 0;
    return socket_expect(fd, size, out, err) ? -1 : 1;
}

int socket_expect(int fd, size_t size, struct buffer *out, struct error *err)
{
    if (fd_read_all(fd, buffer_extend(out, size), size))
        return fail(err, E_TRUNCATED, "the connection ended in the middle of a message");
    return 0;
}

int socket_send(int fd, struct span bytes, struct error *err)
{
    return fd_write_all(fd, bytes) ? fail_errno(err, "answering") : 0;
}
