#include "client/cli/signals.h"

#include <stddef.h>

sigset_t ending_signals()
{
    struct sigaction hangup;
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    if (sigaction(SIGHUP, nullptr, &hangup) || hangup.sa_handler != SIG_IGN)
        sigaddset(&set, SIGHUP);
    return set;
}

void catch_ending_signals(void (*handler)(int), int flags)
{
    sigset_t set = ending_signals();

    for (int number = 1; number < NSIG; number++)
        if (sigismember(&set, number) > 0)
            sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags},
                      nullptr);
}
