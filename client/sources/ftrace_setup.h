/* Turns `record`'s flags into the settings of an instance. */
#pragma once

#include <sys/types.h>

#include "client/cli/command.h"
#include "client/sources/instance.h"

/* Events as "SYSTEM/NAME", sorted. */
struct event_list {
    char **items;
    size_t count, capacity;
};

void event_list_clear(struct event_list *);

/* Leaves tracing off. `workload` may be 0. Lists the events that it enabled. */
int ftrace_setup(const struct instance *, const struct arguments *, pid_t workload,
                 struct event_list *, struct error *);

/* The part of that which -e, -f, -v and -i ask for. */
int ftrace_enable_events(const struct instance *, const struct arguments *, struct event_list *,
                         struct error *);

/* Adds those that -e would choose. A bare word names a system or, if there is none, events. */
void ftrace_find_events(const struct instance *, const char *choice, struct event_list *);
