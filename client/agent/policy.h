/* The local policy: which events the server may ask this machine for. */
#pragma once

#include "client/cli/command.h"

/* Fails if an --allow or --deny cannot match any event, as a list in one value cannot. */
int policy_check_patterns(const struct arguments *, struct error *);

/*
 * Fails with E_FORBIDDEN unless a preset has the event or --allow matches it, and no --deny does.
 * perf's events are of the system "perf".
 */
int policy_check(const struct arguments *, const char *system, const char *name, struct error *);
