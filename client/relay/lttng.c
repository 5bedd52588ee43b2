/*
 * lttng-relayd's protocol, versions 2.11 to 2.15. Its integers are big-endian. A session's chunks
 * all go to one trace, so there is little to do about them but to say when they are safe.
 */
#include <inttypes.h>

#include "client/relay/lttng_session.h"
#include "client/relay/port.h"
#include "formats/ctf/packets.h"

enum { MAJOR = 2, OLDEST_MINOR = 11, NEWEST_MINOR = 15, MINOR_WITH_FORMAT = 15 };
enum { CONTROL_HEADER_SIZE = 24, DATA_HEADER_SIZE = 32 };
enum { MESSAGE_MAX_BYTES = 128 << 20 };
enum { REPLY_OK = 10, REPLY_UNKNOWN_ERROR = 11 };

/* How long a question waits for a better answer than "not yet". The daemon will ask again. */
enum { ANSWER_WITHIN_MS = 500 };

/* A closed control connection may have overtaken the last packets. */
enum { LAST_PACKETS_MS = 5000 };

struct control {
    const struct relay *relay;
    uint32_t minor;
    struct consumer *consumer;
    bool is_snapshot, is_over;
    struct buffer reply;
};

typedef int command_fn(struct control *, struct reader *, struct error *);

static void reply_u32(struct control *control, uint32_t value)
{
    put_uint(&control->reply, value, 4, ORDER_BIG);
}

static void reply_u64(struct control *control, uint64_t value)
{
    put_uint(&control->reply, value, 8, ORDER_BIG);
}

/* `lttng rotate` and `lttng destroy` show this as where the trace is. */
static void reply_location(struct control *control)
{
    static const char location[] = "tracewell";

    reply_u32(control, sizeof location);
    put_bytes(&control->reply, location, sizeof location);
}

static int acknowledge(struct control *control, struct reader *r, struct error *err)
{
    reply_u32(control, REPLY_OK);
    return 0;
}

static int agree_on_version(struct control *control, struct reader *r, struct error *err)
{
    uint32_t major = read_u32(r), minor = read_u32(r);

    if (major != MAJOR || minor < OLDEST_MINOR)
        return fail(err, E_INVALID, "it speaks version %u.%u; the relay needs %d.%d or later",
                    major, minor, MAJOR, OLDEST_MINOR);
    reply_u32(control, MAJOR);
    reply_u32(control, control->minor = MIN(minor, NEWEST_MINOR));
    return 0;
}

/* No flag is set, so `lttng clear` is refused: a sender cannot take back what it has sent. */
static int tell_configuration(struct control *control, struct reader *r, struct error *err)
{
    reply_u32(control, REPLY_OK);
    reply_u64(control, 0);
    return 0;
}

static int create_session(struct control *control, struct reader *r, struct error *err)
{
    uint32_t name_size = read_u32(r), host_size = read_u32(r);

    read_span(r, 4 + 4); /* the size of a base path, and the live timer */
    struct session_identity identity;

    control->is_snapshot = read_u8(r);
    read_u8(r); /* whether the name has a date in it */
    for (size_t i = 0; i < sizeof identity.daemon; i++)
        identity.daemon[i] = read_u8(r);
    identity.number = read_u64(r);
    read_span(r, 8 + 9 + (control->minor >= MINOR_WITH_FORMAT ? 4 : 0)); /* time, chunk, format */
    struct span name = span_to_nul(read_span(r, name_size));
    struct span host = span_to_nul(read_span(r, host_size));

    if (r->overrun || control->consumer)
        return fail(err, E_INVALID, "it is malformed, or the connection's second");
    control->consumer =
        consumer_join(control->relay, identity, relay_describe(control->relay, name, host));
    reply_u64(control, identity.number);
    reply_u32(control, REPLY_OK);
    reply_location(control);
    return 0;
}

static int add_stream(struct control *control, struct reader *r, struct error *err)
{
    uint32_t name_size = read_u32(r), directory_size = read_u32(r);

    read_span(r, 8 + 8 + 8); /* the size and count of a ring of files, and the chunk */
    struct span name = span_to_nul(read_span(r, name_size));
    struct span directory = span_to_nul(read_span(r, directory_size));

    if (r->overrun || !name.size)
        return fail(err, E_INVALID, "it is malformed");
    reply_u64(control, consumer_add_stream(control->consumer, directory, name));
    return acknowledge(control, r, err);
}

static int take_metadata(struct control *control, struct reader *r, struct error *err)
{
    uint64_t stream = read_u64(r);

    read_u32(r); /* padding to add */
    return consumer_put_metadata(control->consumer, stream, read_span(r, r->left), err);
}

/* Several commands start with a stream and the number of its last packet, which is -1 for none. */
static int announce(struct control *control, struct reader r, struct stream_news news,
                    struct error *err)
{
    uint64_t stream = read_u64(&r);

    news.packets = read_u64(&r) + 1;
    return r.overrun ? fail(err, E_INVALID, "it is malformed")
                     : consumer_announce(control->consumer, stream, news, err);
}

/* That of an idle stream in a live session has no packet, and tells only the time. */
static int take_index(struct control *control, struct reader *r, struct error *err)
{
    struct reader start = *r;

    read_span(r, 8 + 8 + 8 + 8 + 8); /* up to the packet's end time */
    return announce(control, start, (struct stream_news){.cycles = read_u64(r)}, err)
               ? -1
               : acknowledge(control, r, err);
}

static int close_stream(struct control *control, struct reader *r, struct error *err)
{
    return announce(control, *r, (struct stream_news){.is_last = true}, err)
               ? -1
               : acknowledge(control, r, err);
}

/* The answer for all the streams is given at the end of the round. */
static int check_stream_pending(struct control *control, struct reader *r, struct error *err)
{
    reply_u32(control, false);
    return announce(control, *r, (struct stream_news){}, err);
}

static int check_session_pending(struct control *control, struct reader *r, struct error *err)
{
    consumer_pause(control->consumer);
    int is_safe = consumer_await(control->consumer, ANSWER_WITHIN_MS, err);

    reply_u32(control, !is_safe);
    return MIN(is_safe, 0);
}

/* The daemon asks until a chunk that it has closed is gone, and then calls the rotation done. */
static int check_chunk_exists(struct control *control, struct reader *r, struct error *err)
{
    int is_safe = consumer_await(control->consumer, ANSWER_WITHIN_MS, err);

    reply_u32(control, REPLY_OK);
    put_byte(&control->reply, !is_safe);
    return MIN(is_safe, 0);
}

/* The daemon says no more after a snapshot's chunk, though it leaves the connections open. */
static int close_chunk(struct control *control, struct reader *r, struct error *err)
{
    if ((control->is_over = control->is_snapshot))
        consumer_seal(control->consumer);
    if (control->is_over && consumer_await(control->consumer, REMOTE_PATIENCE_MS, err) <= 0) {
        reply_u32(control, REPLY_UNKNOWN_ERROR);
        reply_u32(control, 0);
        return 0;
    }
    reply_u32(control, REPLY_OK);
    reply_location(control);
    return 0;
}

enum stage { STAGE_NEW, STAGE_VERSIONED, STAGE_JOINED };

static const struct {
    const char *name;
    enum stage needs;
    command_fn *run;
} commands[] = {
    [1] = {"ADD_STREAM", STAGE_JOINED, add_stream},
    [2] = {"CREATE_SESSION", STAGE_VERSIONED, create_session},
    [5] = {"VERSION", STAGE_NEW, agree_on_version},
    [6] = {"SEND_METADATA", STAGE_JOINED, take_metadata},
    [7] = {"CLOSE_STREAM", STAGE_JOINED, close_stream},
    [8] = {"DATA_PENDING", STAGE_JOINED, check_stream_pending},
    [9] = {"QUIESCENT_CONTROL", STAGE_JOINED, acknowledge},
    [10] = {"BEGIN_DATA_PENDING", STAGE_JOINED, acknowledge},
    [11] = {"END_DATA_PENDING", STAGE_JOINED, check_session_pending},
    [13] = {"SEND_INDEX", STAGE_JOINED, take_index},
    [16] = {"STREAMS_SENT", STAGE_JOINED, acknowledge},
    [17] = {"RESET_METADATA", STAGE_JOINED, acknowledge},
    [18] = {"ROTATE_STREAMS", STAGE_JOINED, acknowledge},
    [19] = {"CREATE_TRACE_CHUNK", STAGE_JOINED, acknowledge},
    [20] = {"CLOSE_TRACE_CHUNK", STAGE_JOINED, close_chunk},
    [21] = {"TRACE_CHUNK_EXISTS", STAGE_JOINED, check_chunk_exists},
    [22] = {"GET_CONFIGURATION", STAGE_VERSIONED, tell_configuration},
};

static int serve_command(struct control *control, int fd, struct buffer *message, struct error *err)
{
    struct reader r = reader_over(buffer_span(message), ORDER_BIG);
    enum stage stage = control->consumer ? STAGE_JOINED
                       : control->minor  ? STAGE_VERSIONED
                                         : STAGE_NEW;

    read_u64(&r); /* the circuit */
    uint64_t size = read_u64(&r), number = read_u32(&r);

    if (number >= COUNT_OF(commands) || !commands[number].run || size > MESSAGE_MAX_BYTES)
        return fail(err, E_INVALID, "that is not a command of lttng-relayd's protocol");
    if (stage < commands[number].needs)
        return fail(err, E_INVALID, "%s comes too early", commands[number].name);
    message->size = control->reply.size = 0;
    if (socket_expect(fd, size, message, err))
        return -1;
    r = reader_over(buffer_span(message), ORDER_BIG);
    if (commands[number].run(control, &r, err))
        return fail_within(err, "%s", commands[number].name);
    return socket_send(fd, buffer_span(&control->reply), err);
}

int serve_lttng_control(const struct relay *relay, int fd, struct error *err)
{
    struct control control = {relay};
    struct buffer message = {};
    struct error later;
    int more;

    while ((more = socket_receive(fd, CONTROL_HEADER_SIZE, &message, err)) > 0 &&
           !(more = serve_command(&control, fd, &message, err)) && !control.is_over)
        message.size = 0;
    if (control.consumer)
        consumer_await(control.consumer, LAST_PACKETS_MS, &later);
    buffer_free(&message);
    buffer_free(&control.reply);
    return consumer_leave(control.consumer, more ? &later : err) | more;
}

/* `packet` comes with the header in it. */
static int take_packet(const struct relay *relay, struct consumer **consumer, int fd,
                       struct buffer *packet, struct error *err)
{
    struct reader r = reader_over(buffer_span(packet), ORDER_BIG);

    read_u64(&r); /* the circuit */
    uint64_t stream = read_u64(&r), number = read_u64(&r);
    uint64_t size = read_u32(&r), padding = read_u32(&r);

    if (!*consumer && !(*consumer = consumer_attach(relay, stream, fd)))
        return fail(err, E_INVALID, "no session has a stream %" PRIu64, stream);
    if (size + padding > PACKET_MAX_BYTES)
        return fail(err, E_LIMIT, "a packet is limited to %d MiB", PACKET_MAX_BYTES >> 20);
    packet->size = 0;
    buffer_reserve(packet, size + padding);
    if (socket_expect(fd, size, packet, err))
        return -1;
    put_repeated(packet, 0, padding);
    return consumer_put_packet(*consumer, stream, number, packet, err);
}

int serve_lttng_data(const struct relay *relay, int fd, struct error *err)
{
    struct consumer *consumer = nullptr;
    struct buffer packet = {};
    struct error later;
    int more;

    while ((more = socket_receive(fd, DATA_HEADER_SIZE, &packet, err)) > 0 &&
           !(more = take_packet(relay, &consumer, fd, &packet, err)))
        continue;
    buffer_free(&packet);
    return consumer_leave(consumer, more ? &later : err) | more;
}
