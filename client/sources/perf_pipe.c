#include "client/sources/perf_pipe.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "client/symbols/survey.h"

/* Past the backlog's limit it stops reading, and perf itself reports what is lost. */
enum { FLUSH_MS = 100, BACKLOG_MAX_BYTES = 256 << 20 };

struct perf_pipe {
    struct uplink *uplink;
    int fd;
    struct survey *survey;
    struct stream stream;
    struct buffer recent; /* the end of the stream */
    uint64_t sent;
    int64_t flush_at_ms;
};

static struct span recent_from(const struct perf_pipe *pipe, uint64_t position)
{
    size_t size = pipe->stream.size - position;

    return span_of(pipe->recent.bytes + pipe->recent.size - size, size);
}

static int load_recent(const struct stream *stream, uint64_t position, struct buffer *out,
                       uint64_t *start, struct error *err)
{
    put_span(out, recent_from(stream->source, *start = position));
    return 0;
}

/* The survey goes first, so that the server never sees a mapping before the link to its symbols. */
static int flush(struct perf_pipe *pipe, struct error *err)
{
    bool is_first = !pipe->sent;

    if (survey_advance(pipe->survey, err))
        return -1;
    uplink_put_stream(pipe->uplink, pipe->stream.label, &pipe->sent, recent_from(pipe, pipe->sent));
    if (is_first) /* it lets the server begin; the records say how far the trace is complete */
        uplink_put(pipe->uplink, (struct frame){FRAME_WATERMARK}, span_of("", 0));
    struct span unread = recent_from(pipe, MIN(survey_position(pipe->survey), pipe->sent));

    memmove(pipe->recent.bytes, unread.bytes, pipe->recent.size = unread.size);
    pipe->flush_at_ms = clock_steady_ms() + FLUSH_MS;
    return uplink_drain(pipe->uplink, BACKLOG_MAX_BYTES, err);
}

struct perf_pipe *perf_pipe_new(const struct remote *remote, struct uplink *uplink, int fd,
                                struct span header, const char *kallsyms_path)
{
    struct perf_pipe *pipe = allocate(1, sizeof *pipe);

    *pipe = (struct perf_pipe){
        uplink, fd, .stream = {{"perf", CONTENT_PERF_PIPE}, header.size, load_recent, pipe}};
    put_span(&pipe->recent, header);
    pipe->survey = survey_new(remote, uplink, &pipe->stream, nullptr, kallsyms_path);
    fcntl(fd, F_SETPIPE_SZ, FRAME_USUAL_PLAIN_SIZE);
    return pipe;
}

int perf_pipe_step(struct perf_pipe *pipe, int other_fd, struct error *err)
{
    struct pollfd watched[] = {{pipe->fd, POLLIN}, {other_fd, POLLIN}};
    bool has_ended = false;

    if (uplink_poll(pipe->uplink, watched, COUNT_OF(watched), FLUSH_MS, err))
        return -1;
    if (poll(watched, 1, 0) > 0) {
        size_t room = FRAME_USUAL_PLAIN_SIZE - (pipe->stream.size - pipe->sent);
        ssize_t got = TEMP_FAILURE_RETRY(
            read(pipe->fd, buffer_reserve(&pipe->recent, FRAME_USUAL_PLAIN_SIZE), room));

        if (got < 0)
            return fail_errno(err, "reading");
        pipe->recent.size += got;
        pipe->stream.size += got;
        has_ended = !got;
    }
    bool is_due = has_ended || pipe->stream.size - pipe->sent == FRAME_USUAL_PLAIN_SIZE ||
                  clock_steady_ms() >= pipe->flush_at_ms;

    return is_due && flush(pipe, err) ? -1 : !has_ended;
}

int perf_pipe_finish(struct perf_pipe *pipe, struct error *err)
{
    int status = survey_finish(pipe->survey, err);

    buffer_free(&pipe->recent);
    free(pipe);
    return status;
}
