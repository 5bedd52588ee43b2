#include "client/relay/lttng_session.h"

#include <inttypes.h>
#include <pthread.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "base/clock.h"

struct session {
    const struct relay *relay;
    struct session_identity identity;
    json_t *description;
    LIST_ENTRY(session) link;
    unsigned consumer_count;
    bool is_sealed;

    pthread_mutex_t lock; /* over the rest */
    pthread_cond_t has_received;
    ARRAY(struct lttng_trace) traces; /* one, unless it has more files than a trace may */
};

/* A stream's handle has its consumer's number in the high half. */
struct consumer {
    struct session *session;
    uint32_t number, stream_count;
    LIST_ENTRY(consumer) link;
    unsigned users;
    int data_fd; /* or -1 */
};

struct lttng_sessions {
    pthread_mutex_t lock; /* over the lists, and all that their items have above their own lock */
    LIST_HEAD(, session) sessions;
    LIST_HEAD(, consumer) consumers;
    uint32_t consumer_count;
};

/* A stream, with its session locked. */
struct place {
    struct lttng_trace *trace;
    struct lttng_stream *stream;
};

struct lttng_sessions *lttng_sessions_new()
{
    struct lttng_sessions *all = allocate(1, sizeof *all);

    pthread_mutex_init(&all->lock, nullptr);
    return all;
}

void lttng_sessions_free(struct lttng_sessions *all)
{
    free(all);
}

static struct session *find_session(const struct relay *relay, struct session_identity identity,
                                    json_t *description)
{
    struct session *session;

    LIST_FOREACH (session, &relay->sessions->sessions, link)
        if (!session->is_sealed && session->identity.number == identity.number &&
            memcmp(session->identity.daemon, identity.daemon, sizeof identity.daemon) == 0)
            return session;
    session = allocate(1, sizeof *session);
    *session = (struct session){relay, identity, json_incref(description),
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .has_received = PTHREAD_COND_INITIALIZER};
    LIST_INSERT_HEAD(&relay->sessions->sessions, session, link);
    return session;
}

struct consumer *consumer_join(const struct relay *relay, struct session_identity identity,
                               json_t *description)
{
    struct lttng_sessions *all = relay->sessions;
    struct consumer *consumer = allocate(1, sizeof *consumer);

    pthread_mutex_lock(&all->lock);
    *consumer = (struct consumer){find_session(relay, identity, description), ++all->consumer_count,
                                  .users = 1, .data_fd = -1};
    consumer->session->consumer_count++;
    LIST_INSERT_HEAD(&all->consumers, consumer, link);
    json_decref(description);
    pthread_mutex_unlock(&all->lock);
    return consumer;
}

static bool owns(const struct consumer *consumer, uint64_t handle)
{
    return handle >> 32 == consumer->number;
}

struct consumer *consumer_attach(const struct relay *relay, uint64_t stream, int fd)
{
    struct consumer *consumer;

    pthread_mutex_lock(&relay->sessions->lock);
    LIST_FOREACH (consumer, &relay->sessions->consumers, link)
        if (owns(consumer, stream) && consumer->data_fd < 0)
            break;
    if (consumer) {
        consumer->users++;
        consumer->data_fd = fd;
    }
    pthread_mutex_unlock(&relay->sessions->lock);
    return consumer;
}

static int end_session(struct session *session, struct error *err)
{
    int status = 0;

    array_each (trace, &session->traces)
        status |= lttng_trace_finish(trace, err);
    free(session->traces.items);
    json_decref(session->description);
    free(session);
    return status;
}

int consumer_leave(struct consumer *consumer, struct error *err)
{
    if (!consumer)
        return 0;
    struct session *session = consumer->session;
    struct lttng_sessions *all = session->relay->sessions;
    bool is_last = false;

    pthread_mutex_lock(&all->lock);
    if (consumer->data_fd >= 0)
        shutdown(consumer->data_fd, SHUT_RD);
    consumer->data_fd = -1;
    if (!--consumer->users) {
        LIST_REMOVE(consumer, link);
        free(consumer);
        if ((is_last = !--session->consumer_count))
            LIST_REMOVE(session, link);
    }
    pthread_mutex_unlock(&all->lock);
    return is_last ? end_session(session, err) : 0;
}

void consumer_seal(struct consumer *consumer)
{
    struct session *session = consumer->session;

    pthread_mutex_lock(&session->relay->sessions->lock);
    session->is_sealed = true;
    pthread_mutex_unlock(&session->relay->sessions->lock);
}

/* It also ends the full traces that have nothing more to come. */
static struct lttng_trace *choose_trace(struct session *session, const struct stream_label *label)
{
    struct lttng_trace *chosen = nullptr;
    struct error told_before;
    size_t kept = 0;

    array_each (trace, &session->traces) {
        bool takes = lttng_trace_takes(trace, label);

        if (!takes && !trace->streams.count) {
            lttng_trace_finish(trace, &told_before);
            continue;
        }
        session->traces.items[kept++] = *trace;
        chosen = takes && !chosen ? &session->traces.items[kept - 1] : chosen;
    }
    session->traces.count = kept;
    if (!chosen)
        (chosen = array_push(&session->traces))->forwarder =
            forwarder_new(session->relay->egress, json_deep_copy(session->description));
    return chosen;
}

uint64_t consumer_add_stream(struct consumer *consumer, struct span directory, struct span name)
{
    struct stream_label label = lttng_label(directory, name);
    uint64_t handle = (uint64_t)consumer->number << 32 | ++consumer->stream_count;

    pthread_mutex_lock(&consumer->session->lock);
    lttng_trace_add(choose_trace(consumer->session, &label), handle, label);
    pthread_mutex_unlock(&consumer->session->lock);
    return handle;
}

/* Returns the status that it is given. */
static int unlock(struct consumer *consumer, int status)
{
    pthread_mutex_unlock(&consumer->session->lock);
    return status;
}

/* Locks the session even if it fails. */
static int lock_stream(struct consumer *consumer, uint64_t handle, struct place *place,
                       struct error *err)
{
    pthread_mutex_lock(&consumer->session->lock);
    array_each (trace, &consumer->session->traces) {
        array_each (stream, &trace->streams) {
            *place = (struct place){trace, stream};
            if (stream->handle == handle && owns(consumer, handle))
                return 0;
        }
    }
    return fail(err, E_INVALID, "the session has no stream %" PRIu64, handle);
}

int consumer_put_packet(struct consumer *consumer, uint64_t stream, uint64_t number,
                        struct buffer *packet, struct error *err)
{
    struct place at;
    int status = lock_stream(consumer, stream, &at, err);

    pthread_cond_broadcast(&consumer->session->has_received);
    return unlock(consumer,
                  status ? -1 : lttng_trace_put_packet(at.trace, at.stream, number, packet, err));
}

int consumer_put_metadata(struct consumer *consumer, uint64_t stream, struct span packets,
                          struct error *err)
{
    struct place at;
    int status = lock_stream(consumer, stream, &at, err);

    return unlock(consumer,
                  status ? -1 : lttng_trace_put_metadata(at.trace, at.stream, packets, err));
}

int consumer_announce(struct consumer *consumer, uint64_t stream, struct stream_news news,
                      struct error *err)
{
    struct place at;
    int status = lock_stream(consumer, stream, &at, err);

    if (!status)
        lttng_trace_announce(at.trace, at.stream, news);
    return unlock(consumer, status);
}

static bool lacks_packets(const struct consumer *consumer)
{
    array_each (trace, &consumer->session->traces)
        array_each (stream, &trace->streams)
            if (owns(consumer, stream->handle) && stream->received < stream->announced)
                return true;
    return false;
}

int consumer_await(struct consumer *consumer, int timeout_ms, struct error *err)
{
    struct session *session = consumer->session;
    int64_t deadline_ms = clock_steady_ms() + timeout_ms;
    struct timespec deadline = {deadline_ms / 1000, deadline_ms % 1000 * NS_PER_MS};
    int is_durable = 1;

    pthread_mutex_lock(&session->lock);
    while (is_durable && lacks_packets(consumer))
        is_durable = !pthread_cond_clockwait(&session->has_received, &session->lock,
                                             CLOCK_MONOTONIC, &deadline);
    array_each (trace, &session->traces)
        if (is_durable > 0)
            is_durable = forwarder_await(trace->forwarder, deadline, err);
    return unlock(consumer, is_durable);
}

/* Whatever a stream records after this is later than all that any of them has now. */
void consumer_pause(struct consumer *consumer)
{
    pthread_mutex_lock(&consumer->session->lock);
    array_each (trace, &consumer->session->traces) {
        uint64_t latest = 0;

        array_each (stream, &trace->streams)
            latest = owns(consumer, stream->handle) ? MAX(latest, stream->cycles) : latest;
        array_each (stream, &trace->streams)
            if (owns(consumer, stream->handle) && !stream->is_closed)
                lttng_trace_announce(trace, stream,
                                     (struct stream_news){stream->announced, latest + 1});
    }
    unlock(consumer, 0);
}
