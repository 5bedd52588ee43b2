/* Which container a cgroup belongs to, by the names that container runtimes give their cgroups. */
#pragma once

#include "base/reader.h"

/* The outermost container's short id or name, as part of the path; or nothing. */
struct span container_of_cgroup(const char *path);
