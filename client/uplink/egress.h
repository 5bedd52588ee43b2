/* What a program's uplinks share, across threads: the server, the spool and the bandwidth cap. */
#pragma once

#include "client/remote/remote.h"
#include "client/uplink/spool.h"

// clang-format off
#define EGRESS_LIMIT_FLAGS \
    {"spool-size", 0, "SIZE", "the most that the spool holds, such as 200M; default 1G"}, \
    {"bandwidth", 0, "SIZE", "send no more than this many bytes a second, such as 500K"}
#define EGRESS_FLAGS \
    {"spool", 0, "DIR", "hold what the server lacks on disk, and deliver what was left there"}, \
    EGRESS_LIMIT_FLAGS
// clang-format on

/* {remote} alone is one with no spool and no cap. */
struct egress {
    const struct remote *remote;
    struct spool *spool;
    uint64_t spool_max_bytes, bytes_per_s;

    /* Uplinks then wait for an absent server until this descriptor is readable, and no longer. */
    bool is_patient;
    int quit_fd;

    _Atomic bool has_opened;         /* the server has taken a trace */
    _Atomic int64_t clock_offset_ns; /* from this wall clock to the server's, if it is measured */
    _Atomic int64_t booked_until_ns;
    _Atomic uint64_t sent_bytes;
};

/* From EGRESS_FLAGS. The remote must outlast it. egress_close() is needed even on failure. */
int egress_open(struct egress *, const struct remote *, const struct arguments *, struct error *);
void egress_close(struct egress *);

/* Books up to `size` bytes of the bandwidth. Returns how many, and from when they may be sent. */
size_t egress_book(struct egress *, size_t size, int64_t *due_ms);

/* Whether a patient egress's program is ending. It waits up to `timeout_ms` for that. */
bool egress_is_quitting(const struct egress *, int timeout_ms);
