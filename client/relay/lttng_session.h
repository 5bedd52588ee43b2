/*
 * An LTTng session as one live trace. Each of its consumer daemons (for the kernel, and for 32-bit
 * and 64-bit programs) joins it with a control connection, and sends packets on another connection.
 * Any thread may call these.
 */
#pragma once

#include "client/relay/lttng_trace.h"
#include "client/relay/relay.h"

struct lttng_sessions *lttng_sessions_new();
void lttng_sessions_free(struct lttng_sessions *);

struct session_identity {
    uint8_t daemon[16];
    uint64_t number;
};

/* One consumer daemon's part in a session. */
struct consumer;

/* Takes the description, which is used if the session is new. */
struct consumer *consumer_join(const struct relay *, struct session_identity, json_t *description);

/* Makes `fd` the data connection of the consumer that has this stream. Returns that, or NULL. */
struct consumer *consumer_attach(const struct relay *, uint64_t stream, int fd);

/*
 * Each of its two connections calls this; it accepts NULL. The control connection takes the other
 * with it. The last to leave a session ends its trace, and waits for that to be durable.
 */
int consumer_leave(struct consumer *, struct error *);

/* Returns the stream's handle. */
uint64_t consumer_add_stream(struct consumer *, struct span directory, struct span name);

/* These fail for a stream that is not the consumer's. The first takes the packet's bytes. */
int consumer_put_packet(struct consumer *, uint64_t stream, uint64_t number, struct buffer *,
                        struct error *);
int consumer_put_metadata(struct consumer *, uint64_t stream, struct span packets, struct error *);

int consumer_announce(struct consumer *, uint64_t stream, struct stream_news, struct error *);

/* Returns 1 once all that the consumer has announced is durable, 0 at the timeout, or -1. */
int consumer_await(struct consumer *, int timeout_ms, struct error *);

/* The consumer has been stopped, and has sent all that it had. */
void consumer_pause(struct consumer *);

/* A snapshot is whole. The session's next one will be another trace. */
void consumer_seal(struct consumer *);
