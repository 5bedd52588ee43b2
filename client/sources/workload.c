#include "client/sources/workload.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"

/* The channel closes on exec, so the parent reads either an errno or the end. */
[[noreturn]] static void run_when_told(int channel, char **argv, const sigset_t *signal_mask,
                                       int stdout_fd)
{
    char go;

    if (fd_read_all(channel, &go, 1) == 0) {
        sigprocmask(SIG_SETMASK, signal_mask, nullptr);
        signal(SIGPIPE, SIG_DFL);
        dup2(stdout_fd, STDOUT_FILENO);
        execvp(argv[0], argv);
        fd_write_all(channel, span_of(&(int){errno}, sizeof(int)));
    }
    _exit(EXIT_FAILURE);
}

int workload_prepare(struct workload *workload, char **argv, const sigset_t *signal_mask,
                     int stdout_fd, struct error *err)
{
    int ends[2];

    if (!argv[0])
        return 0;
    pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) ? -1 : fork();

    if (pid < 0)
        return fail_errno(err, "starting %s", argv[0]);
    close(ends[pid ? 1 : 0]);
    if (!pid)
        run_when_told(ends[1], argv, signal_mask, stdout_fd);
    *workload = (struct workload){pid, argv[0], ends[0]};
    return 0;
}

int workload_release(struct workload *workload, struct error *err)
{
    int cause;

    if (!workload->pid)
        return 0;
    if (fd_write_all(workload->channel, span_of("", 1)) == 0) {
        if (fd_read_all(workload->channel, &cause, sizeof cause))
            return 0;
        errno = cause;
    }
    return fail_errno(err, "starting %s", workload->name);
}

bool workload_has_ended(struct workload *workload)
{
    if (workload->pid && !workload->has_ended)
        workload->has_ended = waitpid(workload->pid, &workload->status, WNOHANG) == workload->pid;
    return workload->has_ended;
}

void workload_wait(struct workload *workload)
{
    if (workload->pid && !workload->has_ended)
        workload->has_ended = waitpid(workload->pid, &workload->status, 0) == workload->pid;
}

int workload_finish(struct workload *workload)
{
    if (!workload->pid)
        return 0;
    close(workload->channel);
    if (workload_has_ended(workload))
        return WIFEXITED(workload->status) ? WEXITSTATUS(workload->status)
                                           : 128 + WTERMSIG(workload->status);
    kill(workload->pid, SIGTERM);
    return 0;
}
