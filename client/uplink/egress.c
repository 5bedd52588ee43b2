#include "client/uplink/egress.h"

#include <inttypes.h>
#include <poll.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/config.h"

enum { USUAL_SPOOL_BYTES = 1 << 30, LEAST_SPOOL_BYTES = 1 << 20, LEAST_BYTES_PER_S = 1 << 10 };

/* Uplinks take turns of this length. One that wakes late by less loses no bandwidth. */
enum { TURN_MS = 50 };

/* Leaves *bytes alone if the option was not given. */
static int read_size(const struct arguments *arguments, const char *name, int64_t least,
                     uint64_t *bytes, struct error *err)
{
    int64_t size;

    if (!argument(arguments, name))
        return 0;
    if (!parse_byte_size(argument(arguments, name), &size) || size < least)
        return fail(err, E_INVALID,
                    "--%s takes a size such as 500K, 200M or 1G, at least %" PRId64 "K", name,
                    least >> 10);
    *bytes = size;
    return 0;
}

int egress_open(struct egress *egress, const struct remote *remote,
                const struct arguments *arguments, struct error *err)
{
    const char *directory = argument(arguments, "spool");

    *egress = (struct egress){remote, .spool_max_bytes = USUAL_SPOOL_BYTES};
    if (read_size(arguments, "spool-size", LEAST_SPOOL_BYTES, &egress->spool_max_bytes, err) ||
        read_size(arguments, "bandwidth", LEAST_BYTES_PER_S, &egress->bytes_per_s, err))
        return -1;
    if (!directory)
        return argument(arguments, "spool-size")
                   ? fail(err, E_INVALID, "--spool-size needs --spool")
                   : 0;
    return (egress->spool = spool_open(directory, egress->spool_max_bytes, err)) ? 0 : -1;
}

void egress_close(struct egress *egress)
{
    spool_close(egress->spool);
}

size_t egress_book(struct egress *egress, size_t size, int64_t *due_ms)
{
    *due_ms = 0;
    if (!egress->bytes_per_s || !size)
        return size;
    size = MIN(size, egress->bytes_per_s / (1000 / TURN_MS));
    int64_t earliest = clock_now_ns(CLOCK_MONOTONIC) - TURN_MS * NS_PER_MS;
    int64_t length = (int64_t)(size * (uint64_t)NS_PER_S / egress->bytes_per_s);
    int64_t booked = egress->booked_until_ns;

    while (!atomic_compare_exchange_weak(&egress->booked_until_ns, &booked,
                                         MAX(booked, earliest) + length))
        continue;
    *due_ms = MAX(booked, earliest) / NS_PER_MS;
    return size;
}

bool egress_is_quitting(const struct egress *egress, int timeout_ms)
{
    return egress->is_patient && poll(&(struct pollfd){egress->quit_fd, POLLIN}, 1, timeout_ms) > 0;
}
