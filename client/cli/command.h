/* Commands and their options. Parsing and help both come from these tables. */
#pragma once

#include "base/json.h"

enum { EXIT_USAGE = 2, EXIT_UNAVAILABLE = 3 };

struct api;

struct flag {
    const char *name;
    char letter;       /* or 0 */
    const char *value; /* what help calls its value, or NULL if it takes none */
    const char *help;
    bool repeats;
    bool ends_flags; /* all words after it are operands */
};

struct argument {
    const char *name, *value;
};

struct arguments {
    ARRAY(struct argument) flags; /* in the order given */
    char **operands;              /* ends with NULL */
    int operand_count;
};

struct command {
    const char *name, *operands, *summary, *details, *examples;
    const struct flag *flags; /* ends with a zeroed one */
    int min_operands, max_operands;
    bool operands_end_flags;

    /* One of these. It returns an exit status, or -1 with an error for main() to report. */
    int (*run)(const struct arguments *, struct error *);
    int (*run_with_api)(struct api *, struct error *);
};

extern const struct command upload_command, record_command, ls_command, show_command,
    events_command, query_command, export_command, rm_command, symbols_command, login_command,
    relay_command, agent_command, fleet_command, sql_command, report_command, compare_command,
    token_command, views_command;

/* Flags that several commands have. */
// clang-format off
#define DESCRIPTION_FLAGS \
    {"label", 0, "KEY=VALUE", "label the trace; may be repeated", true}, \
    {"name", 0, "NAME", "the trace's name"}, \
    {"host", 0, "HOST", "the machine that it is from, if not the one that it names"}
#define SCOPE_FLAGS \
    {"type", 't', "GLOB", "only these event types, such as 'sched:*'"}, \
    {"where", 'w', "FILTER", "only events that pass this ftrace filter"}, \
    {"from", 0, "TIME", "from this time: nanoseconds, RFC 3339, or ago as in -15m"}, \
    {"to", 0, "TIME", "up to but not including this time"}
// clang-format on

/* `argv[0]` is the command's name. The caller frees arguments->flags.items. */
int arguments_parse(struct arguments *, const struct command *, int argc, char **argv,
                    struct error *);

/* The flag's value; "" if it takes none; NULL if it was not given. */
const char *argument(const struct arguments *, const char *name);

/* What DESCRIPTION_FLAGS say, as the start of an OPEN frame's payload. The caller owns it. */
json_t *arguments_description(const struct arguments *, const char *default_name, struct error *);

void command_print_help(const struct command *);
