/*
 * Version 3 of the protocol of `trace-cmd listen`. The header comes in messages, whose integers are
 * big-endian, and then each CPU's sub-buffers come to a port of their own.
 */
#include <unistd.h>

#include "base/clock.h"
#include "client/relay/port.h"
#include "client/relay/relay.h"
#include "client/relay/trace_cmd_rings.h"
#include "client/sources/anchor.h"
#include "formats/ftrace/dat_write.h"
#include "formats/ftrace/ftrace.h"

enum { MESSAGE_HEADER_SIZE = 12, MESSAGE_MAX_BYTES = 1 << 20, MAX_CPUS = 4096 };
enum message_kind { CLOSE, CLIENT_INIT, SERVER_INIT, HEADER_PIECE, HEADER_END };

struct message {
    enum message_kind kind;
    struct reader fixed, rest;
    struct buffer bytes;
};

struct recording {
    int fd;
    struct message message;
    struct buffer header;
    struct stream header_stream;
    struct dat dat;
    struct rings rings;
};

/* Returns 1, 0 at the end of the connection, or -1. */
static int receive(int fd, struct message *message, struct error *err)
{
    message->bytes.size = 0;
    int found = socket_receive(fd, MESSAGE_HEADER_SIZE, &message->bytes, err);
    struct reader r = reader_over(buffer_span(&message->bytes), ORDER_BIG);
    uint32_t size = read_u32(&r), kind = read_u32(&r), fixed_size = read_u32(&r);

    if (found <= 0)
        return found;
    if (size < MESSAGE_HEADER_SIZE || size > MESSAGE_MAX_BYTES)
        return fail(err, E_INVALID, "a message cannot have %u bytes", size);
    message->bytes.size = 0;
    if (socket_expect(fd, size - MESSAGE_HEADER_SIZE, &message->bytes, err))
        return -1;
    message->kind = kind;
    message->rest = reader_over(buffer_span(&message->bytes), ORDER_BIG);
    message->fixed = reader_over(read_span(&message->rest, fixed_size), ORDER_BIG);
    return 1;
}

static int receive_one_of(struct recording *recording, enum message_kind one,
                          enum message_kind other, struct error *err)
{
    int found = receive(recording->fd, &recording->message, err);

    if (found > 0 && recording->message.kind != one && recording->message.kind != other)
        return fail(err, E_INVALID, "message %u is out of place", recording->message.kind);
    return found ? MIN(found, 0) : fail(err, E_TRUNCATED, "it ended before it sent its header");
}

/* Each of its strings is known in advance, so a byte at a time finds a stranger at once. */
static int expect_string(int fd, const char *string, size_t size, struct error *err)
{
    char byte;

    for (size_t i = 0; i < size; i++)
        if (read(fd, &byte, 1) != 1 || byte != string[i])
            return fail(err, E_INVALID, "that is not version 3 of trace-cmd's protocol");
    return 0;
}

static int greet(int fd, struct error *err)
{
    bool failed = socket_send(fd, span_of_string("tracecmd"), err) ||
                  expect_string(fd, "-1V3", sizeof "-1V3", err) ||
                  socket_send(fd, span_of("V3", sizeof "V3"), err) ||
                  expect_string(fd, "766679\0", sizeof "766679\0", err) ||
                  socket_send(fd, span_of_string("OK"), err);

    return failed ? -1 : 0;
}

static int send_ports(const struct recording *recording, struct error *err)
{
    struct buffer out = {};

    put_uint(&out, 0, 4, ORDER_BIG);
    put_uint(&out, SERVER_INIT, 4, ORDER_BIG);
    put_uint(&out, 4, 4, ORDER_BIG);
    put_uint(&out, recording->rings.count, 4, ORDER_BIG);
    for (size_t cpu = 0; cpu < recording->rings.count; cpu++)
        put_format(&out, "%u%c", rings_port(&recording->rings, cpu), 0);
    store_uint(out.bytes, out.size, 4, ORDER_BIG);
    int status = socket_send(recording->fd, buffer_span(&out), err);

    buffer_free(&out);
    return status;
}

static int open_rings(struct recording *recording, struct error *err)
{
    struct message *message = &recording->message;
    int type = SOCK_DGRAM;

    if (receive_one_of(recording, CLIENT_INIT, CLIENT_INIT, err))
        return -1;
    uint32_t cpu_count = read_u32(&message->fixed);

    if (!cpu_count || cpu_count > MAX_CPUS)
        return fail(err, E_INVALID, "it has %u CPUs; the relay takes 1 to %d", cpu_count, MAX_CPUS);
    while (message->rest.left)
        type = strcmp(read_string(&message->rest), "tcp") == 0 ? SOCK_STREAM : type;
    return rings_open(&recording->rings, cpu_count, type, err) ? -1 : send_ports(recording, err);
}

static int load_header(const struct stream *stream, uint64_t position, struct buffer *out,
                       uint64_t *start, struct error *err)
{
    put_span(out, buffer_span(stream->source));
    *start = 0;
    return 0;
}

static int read_header(struct recording *recording, struct error *err)
{
    struct message *message = &recording->message;

    do {
        if (receive_one_of(recording, HEADER_PIECE, HEADER_END, err))
            return -1;
        put_span(&recording->header, read_span(&message->rest, message->rest.left));
        if (recording->header.size > DAT_MAX_METADATA_BYTES)
            return fail(err, E_LIMIT, "the header exceeds %d MiB", DAT_MAX_METADATA_BYTES >> 20);
    } while (message->kind != HEADER_END);
    recording->header_stream = (struct stream){{.content = CONTENT_FTRACE_HEADER},
                                               recording->header.size,
                                               load_header,
                                               &recording->header};
    return dat_open(&recording->dat, &recording->header_stream, err);
}

/* A live trace's header is of version 6, and trace-cmd sends 7 unless it is told otherwise. */
static int forward_header(const struct recording *recording, struct forwarder *forwarder,
                          struct error *err)
{
    const struct dat *dat = &recording->dat;
    struct outlet outlet = {
        {"header", CONTENT_FTRACE_HEADER, dat->layout.order, dat->layout.long_size}};
    char *clock = string_format("[%s]", dat->clock ? dat->clock : "local");
    char *offset = string_format("%lld", (long long)dat->timeline.offset_ns);
    struct buffer out = {};

    dat_put_header(&out, dat, &dat->layout, recording->rings.count, dat->task_names);
    dat_put_option(&out, dat, DAT_CLOCK, clock);
    if (dat->timeline.offset_ns)
        dat_put_option(&out, dat, DAT_OFFSET, offset);
    if (dat->tool_version)
        dat_put_option(&out, dat, DAT_TOOL_VERSION, dat->tool_version);
    put_uint(&out, DAT_OPTIONS, 2, dat->layout.order);
    free(clock);
    free(offset);
    return forwarder_put(forwarder, &outlet, &out, err);
}

/* Its recorders have exited by the time that it says CLOSE, so the sockets hold all the rest. */
static int forward(const struct relay *relay, struct recording *recording, struct error *err)
{
    json_t *description = relay_describe(relay, span_of_string("trace-cmd"), span_of("", 0));

    anchor_describe(description, &ftrace_format, clock_now_ns(CLOCK_REALTIME));
    struct forwarder *forwarder = forwarder_new(relay->egress, description);
    struct error later;
    int status =
        forward_header(recording, forwarder, err)
            ? -1
            : rings_forward(&recording->rings, &recording->dat, forwarder, recording->fd, err);

    if (!status &&
        (receive(recording->fd, &recording->message, err) <= 0 || recording->message.kind != CLOSE))
        status = fail(err, E_TRUNCATED, "the recording broke off");
    return forwarder_finish(forwarder, !status, status ? &later : err) | status;
}

int serve_trace_cmd(const struct relay *relay, int fd, struct error *err)
{
    struct recording recording = {fd};
    bool failed = greet(fd, err) || open_rings(&recording, err) || read_header(&recording, err) ||
                  forward(relay, &recording, err);

    rings_close(&recording.rings);
    dat_close(&recording.dat);
    buffer_free(&recording.header);
    buffer_free(&recording.message.bytes);
    return failed ? -1 : 0;
}
