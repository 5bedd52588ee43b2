#include "client/relay/trace_cmd_rings.h"

#include <errno.h>
#include <linux/sock_diag.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "client/relay/port.h"

/* A read has room for any datagram. Sub-buffers gather for a tick, so that they compress well. */
enum { READ_BYTES = 64 << 10, TICK_MS = 100 };

struct relayed_ring {
    uint16_t port;
    bool is_connected;
    struct outlet outlet;
    struct buffer unsent;
    uint32_t drops;    /* of datagrams, that have been marked */
    uint64_t raw_time; /* of its last event */
};

struct pass {
    struct rings *rings;
    const struct dat *dat;
    struct forwarder *forwarder;
    int64_t latest; /* of all the events that have been forwarded */
};

int rings_open(struct rings *rings, size_t count, int socket_type, struct error *err)
{
    *rings = (struct rings){0, socket_type, allocate(count, sizeof *rings->items),
                            allocate(count * PORT_SOCKETS + 1, sizeof *rings->fds)};
    while (rings->count < count) {
        size_t cpu = rings->count++;

        if (port_open(&rings->fds[cpu * PORT_SOCKETS], socket_type, &rings->items[cpu].port, err))
            return -1;
    }
    return 0;
}

void rings_close(struct rings *rings)
{
    for (size_t cpu = 0; cpu < rings->count; cpu++) {
        port_close(&rings->fds[cpu * PORT_SOCKETS]);
        buffer_free(&rings->items[cpu].unsent);
    }
    free(rings->items);
    free(rings->fds);
}

uint16_t rings_port(const struct rings *rings, size_t cpu)
{
    return rings->items[cpu].port;
}

/* 0 if it is malformed, which is for the server to report. */
static uint64_t last_time(const struct subbuffer_layout *layout, const uint8_t *bytes)
{
    struct subbuffer subbuffer;
    struct raw_event event;
    struct error ignored;

    if (subbuffer_open(&subbuffer, layout, span_of(bytes, layout->size), &ignored))
        return 0;
    while (subbuffer_peek(&subbuffer, layout->order, &event) == SUBBUFFER_EVENT)
        subbuffer_pass(&subbuffer, &event);
    return subbuffer.time;
}

/* Forwards the sub-buffers that are whole. */
static int flush(struct pass *pass, struct relayed_ring *ring, struct error *err)
{
    const struct subbuffer_layout *layout = &pass->dat->layout;
    size_t partial = ring->unsent.size % layout->size, size = ring->unsent.size - partial;
    struct buffer whole = ring->unsent;

    if (!size)
        return 0;
    ring->unsent = (struct buffer){};
    put_bytes(&ring->unsent, whole.bytes + size, partial);
    ring->raw_time = MAX(ring->raw_time, last_time(layout, whole.bytes + size - layout->size));
    whole.size = size;
    return forwarder_put(pass->forwarder, &ring->outlet, &whole, err);
}

/*
 * Datagrams that found no room are marked as the kernel marks an overrun, so that any reader sees
 * them. This sets the flag in the sub-buffer that starts at `bytes`.
 */
static void mark_loss(const struct subbuffer_layout *layout, uint8_t *bytes)
{
    uint64_t commit = load_uint(bytes + 8, layout->long_size, layout->order);

    store_uint(bytes + 8, (commit | COMMIT_FOLLOWS_LOSS) & ~(uint64_t)COMMIT_LOST_COUNT_STORED,
               layout->long_size, layout->order);
}

/* As read() does. A datagram tells how many the socket had dropped when it came. */
static ssize_t receive(struct pass *pass, struct relayed_ring *ring, int fd)
{
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(uint32_t))];
    struct iovec room = {buffer_reserve(&ring->unsent, READ_BYTES), READ_BYTES};
    struct msghdr message = {.msg_iov = &room,
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    ssize_t size = recvmsg(fd, &message, MSG_DONTWAIT);
    uint32_t drops = ring->drops;

    if (size <= 0)
        return size;
    if (CMSG_FIRSTHDR(&message))
        memcpy(&drops, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof drops);
    if (drops != ring->drops && (size_t)size >= pass->dat->layout.size) {
        mark_loss(&pass->dat->layout, room.iov_base);
        ring->drops = drops;
    }
    ring->unsent.size += size;
    return size;
}

/* Returns 1 if the socket gave something, 0 if it has nothing now, or -1. */
static int read_socket(struct pass *pass, size_t index, struct error *err)
{
    struct relayed_ring *ring = &pass->rings->items[index / PORT_SOCKETS];
    struct pollfd *port = &pass->rings->fds[index - index % PORT_SOCKETS];
    int fd = pass->rings->fds[index].fd;

    if (fd >= 0 && pass->rings->type == SOCK_STREAM && !ring->is_connected) {
        if (!(ring->is_connected = (fd = accept4(fd, nullptr, nullptr, SOCK_CLOEXEC)) >= 0))
            return 0;
        port_close(port);
        pass->rings->fds[index].fd = fd;
    }
    ssize_t size = fd < 0 ? -1 : receive(pass, ring, fd);

    if (size < 0 && fd >= 0 && errno != EAGAIN)
        return fail_errno(err, "reading %s", ring->outlet.label.name);
    if (size == 0 && ring->is_connected)
        port_close(port);
    if (ring->unsent.size >= FRAME_USUAL_PLAIN_SIZE && flush(pass, ring, err))
        return -1;
    return size > 0;
}

/* trace-cmd sends a sub-buffer only once it is full, so the idlest CPU holds the watermark back. */
static int tick(struct pass *pass, struct error *err)
{
    int64_t watermark = INT64_MAX;

    for (size_t cpu = 0; cpu < pass->rings->count; cpu++) {
        struct relayed_ring *ring = &pass->rings->items[cpu];

        if (flush(pass, ring, err))
            return -1;
        int64_t time =
            MIN(timeline_convert(&pass->dat->timeline, (int)cpu, ring->raw_time), INT64_MAX - 1);

        watermark = MIN(watermark, time);
        pass->latest = MAX(pass->latest, time);
    }
    forwarder_mark(pass->forwarder, watermark);
    return 0;
}

/* No datagram follows these to tell of them, so an empty sub-buffer does. */
static void mark_last_drops(struct pass *pass, struct relayed_ring *ring, int fd)
{
    const struct subbuffer_layout *layout = &pass->dat->layout;
    uint32_t memory[SK_MEMINFO_VARS];

    if (pass->rings->type != SOCK_DGRAM ||
        getsockopt(fd, SOL_SOCKET, SO_MEMINFO, memory, &(socklen_t){sizeof memory}) ||
        !memory[SK_MEMINFO_DROPS] || memory[SK_MEMINFO_DROPS] == ring->drops)
        return;
    uint8_t *subbuffer = memset(buffer_extend(&ring->unsent, layout->size), 0, layout->size);

    store_uint(subbuffer, ring->raw_time, 8, layout->order);
    mark_loss(layout, subbuffer);
}

static int drain(struct pass *pass, struct error *err)
{
    for (size_t i = 0; i < pass->rings->count * PORT_SOCKETS; i++) {
        struct relayed_ring *ring = &pass->rings->items[i / PORT_SOCKETS];
        int more;

        while ((more = read_socket(pass, i, err)) > 0)
            continue;
        if (more || flush(pass, ring, err))
            return -1;
        mark_last_drops(pass, ring, pass->rings->fds[i].fd);
    }
    if (tick(pass, err))
        return -1;
    forwarder_mark(pass->forwarder, pass->latest + 1);
    return 0;
}

int rings_forward(struct rings *rings, const struct dat *dat, struct forwarder *forwarder,
                  int wake_fd, struct error *err)
{
    struct pass pass = {rings, dat, forwarder};
    size_t socket_count = rings->count * PORT_SOCKETS;

    for (size_t cpu = 0; cpu < rings->count; cpu++) {
        struct stream_label *label = &rings->items[cpu].outlet.label;

        *label = (struct stream_label){"", CONTENT_FTRACE_RING, dat->layout.order,
                                       dat->layout.long_size};
        snprintf(label->name, sizeof label->name, "cpu%zu", cpu);
    }
    rings->fds[socket_count] = (struct pollfd){wake_fd, POLLIN};
    for (int64_t next_tick_ms = 0; !rings->fds[socket_count].revents;) {
        if (clock_steady_ms() >= next_tick_ms) {
            next_tick_ms = clock_steady_ms() + TICK_MS;
            if (tick(&pass, err))
                return -1;
        }
        poll(rings->fds, socket_count + 1, TICK_MS);
        for (size_t i = 0; i < socket_count; i++)
            if (rings->fds[i].revents && read_socket(&pass, i, err) < 0)
                return -1;
    }
    return drain(&pass, err);
}
