/* What the operator can set, on the command line or in a file. docs/operations.md lists it. */
#pragma once

#include <stdio.h>

#include "store/store.h"

/* In these and in the settings, a limit of 0 is none. */
struct project_limits {
    struct project project;
    int64_t quota_bytes, rate_bytes; /* or -1 for the server's */
};

struct settings {
    struct store_address store;
    const char *address, *certificate_file, *key_file, *log_format;
    ARRAY(const char *) names; /* for the certificate */
    int64_t worker_memory_bytes, max_connections;
    int64_t max_age_ns, max_size_bytes, min_free_bytes;
    int64_t cache_bytes, grace_ns;
    struct project_limits usual_limits;
    ARRAY(struct project_limits) projects;

    bool wants_help, wants_version;
    char **operands; /* ends with NULL */
    struct arena memory;
};

/* Flags prevail over the file that --config names. settings_clear() is needed even on failure. */
int settings_read(struct settings *, int argc, char **argv, struct error *);
void settings_clear(struct settings *);

struct project_limits settings_of_project(const struct settings *, const char *project);

void settings_print_help(FILE *);
