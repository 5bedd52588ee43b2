/* What each tracer calls the kernel's events and their fields. */
#pragma once

#include "reports/kernel_events.h"
#include "reports/merge.h"

/* The columns of a kernel event. Those from ROLE_COMM on hold text. */
enum role {
    ROLE_CPU,
    ROLE_PID,
    ROLE_TID,
    ROLE_OTHER_TID,
    ROLE_NUMBER,
    ROLE_RESULT,
    ROLE_BITS,   /* a task's state or a request's flags, as a number */
    ROLE_FIRST,  /* the priority that leaves, or a request's sector */
    ROLE_SECOND, /* the priority that comes, or a request's length */
    ROLE_COMM,
    ROLE_OTHER_COMM,
    ROLE_NAME,
    ROLE_LETTERS, /* ROLE_BITS as text */
    ROLE_INSTANCE,
    ROLE_STACK,
    ROLE_COUNT
};

struct reading {
    struct projection projection; /* by role; its paths are the schema's */
    enum kernel_kind kind;
    struct span name; /* of a syscall or an interrupt that has a type of its own */
    int priority_offset;
};

/* False if the schema's events are not kernel events that we know. */
bool dialect_read(const struct schema *, struct reading *);
