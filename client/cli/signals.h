/* The signals that ask a command to end. */
#pragma once

#include <signal.h>

/* SIGINT, SIGTERM, and SIGHUP unless that is ignored, as it is under nohup. */
sigset_t ending_signals();

void catch_ending_signals(void (*handler)(int), int flags);
