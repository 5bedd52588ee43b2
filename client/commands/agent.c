/* tracewell agent */
#include "client/agent/agent.h"

#include <errno.h>
#include <sys/eventfd.h>

#include "client/cli/signals.h"

static int quit_fd;

static void on_signal(int signal)
{
    int cause = errno;

    eventfd_write(quit_fd, 1); /* NOLINT(bugprone-signal-handler): it is one write() */
    errno = cause;
}

/* A handler, and not a signalfd, so that the signal also wakes libcurl from its long poll. */
static int run(const struct arguments *arguments, struct error *err)
{
    if ((quit_fd = eventfd(0, EFD_CLOEXEC)) < 0)
        return fail_errno(err, "catching signals");
    catch_ending_signals(on_signal, SA_RESTART);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    curl_global_init(CURL_GLOBAL_DEFAULT);
    return agent_run(arguments, quit_fd, err);
}

const struct command agent_command = {
    .name = "agent",
    .operands = "",
    .summary = "Record what the server asks for, within this machine's policy",
    .details = "Its first start enrols the machine, and trades the token for one of its own.\n"
               "By default the server may ask for the presets' events and nothing else.\n",
    .examples = "  sudo tracewell agent --url https://traces:7443 --token-file enrol.token --label "
                "service=db\n"
                "  sudo tracewell agent --allow syscalls --deny 'net:*' --bandwidth 1M\n",
    .flags =
        (const struct flag[]){
            {"config", 0, "FILE", "lines of OPTION = VALUE; default /etc/tracewell/agent.conf"},
            {"name", 0, "NAME", "the name to enrol under; default the host's"},
            {"label", 0, "KEY=VALUE", "label the agent and its traces; may be repeated", true},
            {"allow", 0, "EVENT", "let the server ask for these too; may be repeated", true},
            {"deny", 0, "EVENT", "never record these; may be repeated", true},
            {"max-orders", 0, "N", "the most orders to record at a time; default 4"},
            {"buffer", 'b', "KIB", "the size of each CPU's ring buffer, for each order"},
            {"state", 0, "DIR", "for its token and spool; default /var/lib/tracewell-agent"},
            EGRESS_LIMIT_FLAGS,
            {}},
    .run = run,
};
