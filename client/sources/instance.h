/* A tracefs instance of our own. Nothing here writes outside it. */
#pragma once

#include "formats/ftrace/subbuffer.h"

/* All zeros is none. */
struct instance {
    const char *tracefs; /* the mount point */
    char *name, *path;
    int lock_fd, buffer_fd;
};

/* It starts with tracing off. It first removes instances that killed recorders left. */
int instance_create(struct instance *, struct error *);

/* The same, but it goes on tracing if the process is killed, for the next one to adopt. */
int instance_create_lasting(struct instance *, const char *name, struct error *);
bool instance_adopt(struct instance *, const char *name);

/* Removes the instances whose names match a glob, unless a process has them. */
void instance_remove_unused(const char *name_pattern);

/* Every file in it must have been closed. */
void instance_destroy(struct instance *);

/* Files are named relative to the instance. On failure errno is the cause. */
int instance_open(const struct instance *, const char *file, int flags);
int instance_read(const struct instance *, const char *file, struct buffer *, struct error *);

/* Writes without truncating, so that a list grows. */
int instance_write(const struct instance *, const char *file, const char *text, struct error *);

int instance_layout(const struct instance *, struct subbuffer_layout *, struct error *);

/* One more than the highest number that a CPU can have. */
int instance_cpu_count(const struct instance *);

/* A CPU's sub-buffers, without blocking; or -1, as for a CPU that has never been online. */
int instance_open_ring(const struct instance *, int cpu);

/* Every event that a ring was given is in one of these. They wrap as the kernel's `long` does. */
struct ring_counters {
    uint64_t held;
    uint64_t gone; /* read, overwritten or refused */
};

int instance_count(const struct instance *, int cpu, struct ring_counters *, struct error *);

/* The time on the instance's clock, to a microsecond. */
int instance_now(const struct instance *, int64_t *ns, struct error *);

/* What to add to that to get the wall clock's time. */
int instance_wall_offset(const struct instance *, int64_t *ns, struct error *);
