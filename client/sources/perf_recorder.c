#include "client/sources/perf_recorder.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "formats/perf/perf.h"

/* Left alone, perf writes only when a buffer is half full. Any command makes it write now. */
enum { PING_MS = 250 };

static int spawn(struct perf_recorder *recorder, char **words, const sigset_t *signal_mask,
                 struct error *err)
{
    ARRAY(char *) argv = {};
    int output[2], control[2];

    if (pipe2(output, O_CLOEXEC) || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, control) ||
        fcntl(control[1], F_SETFD, 0))
        return fail_errno(err, "starting perf");
    char *control_option = string_format("--control=fd:%d", control[1]);
    char *own[] = {"perf", "record", "--output=-", "--clockid=monotonic", control_option};

    for (size_t i = 0; i < COUNT_OF(own); i++)
        *array_push(&argv) = own[i];
    do
        *array_push(&argv) = *words;
    while (*words++);
    int status = workload_prepare(&recorder->perf, argv.items, signal_mask, output[1], err);

    recorder->output = output[0];
    recorder->control = control[0];
    close(output[1]);
    close(control[1]);
    free(control_option);
    free(argv.items);
    return status ? -1 : workload_release(&recorder->perf, err);
}

int perf_recorder_start(struct perf_recorder *recorder, char **words, const sigset_t *signal_mask,
                        const struct remote *remote, struct uplink *uplink, struct error *err)
{
    uint8_t bytes[PERF_PIPE_HEADER_SIZE];
    struct span header = span_of(bytes, sizeof bytes);

    if (spawn(recorder, words, signal_mask, err))
        return -1;
    if (fd_read_all(recorder->output, bytes, sizeof bytes) || !perf_is_pipe(header))
        return fail(err, E_BAD_CAPTURE, "perf recorded nothing");
    recorder->pipe = perf_pipe_new(remote, uplink, recorder->output, header, nullptr);
    return 0;
}

int perf_recorder_step(struct perf_recorder *recorder, int other_fd, struct error *err)
{
    if (clock_steady_ms() >= recorder->ping_at_ms) {
        send(recorder->control, "ping\n", 5, MSG_DONTWAIT | MSG_NOSIGNAL);
        recorder->ping_at_ms = clock_steady_ms() + PING_MS;
    }
    return perf_pipe_step(recorder->pipe, other_fd, err);
}

void perf_recorder_interrupt(struct perf_recorder *recorder)
{
    if (!workload_has_ended(&recorder->perf))
        kill(recorder->perf.pid, SIGINT);
}

int perf_recorder_finish(struct perf_recorder *recorder, struct error *err)
{
    if (!recorder->perf.pid)
        return 0;
    close(recorder->output);
    close(recorder->control);
    workload_wait(&recorder->perf);
    int exit_status = workload_finish(&recorder->perf);

    return recorder->pipe && perf_pipe_finish(recorder->pipe, err) ? -1 : exit_status;
}
