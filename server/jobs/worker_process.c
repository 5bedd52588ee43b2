#include "server/jobs/worker_process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"

/* It is a fresh image, not a fork, so that it holds none of the front's keys or connections. */
int worker_process_start(struct worker_process *process, const char *directory, size_t memory_bytes,
                         struct error *err)
{
    posix_spawn_file_actions_t actions;
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return fail(err, E_UNAVAILABLE, "starting a worker: %s", strerror(errno));
    char *limit = string_format("%zu", memory_bytes);
    char *arguments[] = {"tracewelld", WORKER_FLAG, (char *)directory, limit, nullptr};

    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    int cause = posix_spawn(&process->pid, "/proc/self/exe", &actions, nullptr, arguments, environ);

    posix_spawn_file_actions_destroy(&actions);
    free(limit);
    close(ends[1]);
    process->fd = ends[0];
    fcntl(process->fd, F_SETFL, O_NONBLOCK);
    if (!cause)
        return 0;
    close(process->fd);
    return fail(err, E_UNAVAILABLE, "starting a worker: %s", strerror(cause));
}

static int reap(struct worker_process *process)
{
    int status = 0;

    close(process->fd);
    TEMP_FAILURE_RETRY(waitpid(process->pid, &status, 0));
    return status;
}

void worker_process_retire(struct worker_process *process)
{
    reap(process);
}

void worker_process_kill(struct worker_process *process, struct error *cause)
{
    kill(process->pid, SIGKILL);
    int status = reap(process), signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;

    if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_OUT_OF_MEMORY)
        error_set(cause, E_LIMIT, "the job needs more memory than --worker-memory allows");
    else if (signal == SIGPROF)
        error_set(cause, E_LIMIT, "the job used up its processor time");
    else if (signal == SIGKILL)
        error_set(cause, E_UNAVAILABLE, "the job's worker was killed");
    else
        error_set(cause, E_INTERNAL, "the job's worker crashed: %s",
                  signal ? strsignal(signal) : "it exited");
}
