/* tracewelld: finds the command and runs it. */
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/log.h"
#include "server/commands.h"
#include "server/jobs/worker.h"
#include "server/jobs/worker_process.h"

enum { EXIT_USAGE = 2 };

// clang-format off
static const struct command {
    const char *name, *operands;
    size_t min_operands, max_operands;
    server_command_fn *run;
    const char *failure, *help;
} commands[] = {
    {"serve",   "",        0, 0,        serve,         "cannot start",   "the default: collect traces and answer queries"},
    {"verify",  "",        0, 0,        verify_store,  "cannot verify",  "read all that is stored, and list what is damaged"},
    {"reindex", "[ID]...", 0, SIZE_MAX, reindex_store, "cannot reindex", "have the next start decode these traces, or all, afresh"},
    {"backup",  "COPY",    1, 1,        back_up_store, "cannot back up", "copy DIR, even while it is served, to a new directory"},
    {"migrate", "",        0, 0,        migrate_store, "cannot migrate", "copy DIR to the new cluster of --store and --catalog"},
};
// clang-format on

static void print_help()
{
    puts("Usage: tracewelld [COMMAND] --data DIR [OPTION]...\n"
         "Collect traces over TLS, store them in DIR and answer queries.\n");
    for (const struct command *each = commands; each < commands + COUNT_OF(commands); each++)
        printf("  %-7s %-14s %s\n", each->name, each->operands, each->help);
    putchar('\n');
    settings_print_help(stdout);
    puts("  --help, --version\n\n"
         "Clients need the token in DIR/admin.token. curl also needs DIR/tls/ca.pem.");
}

static int complain(const char *problem)
{
    fprintf(stderr, "tracewelld: %s\nTry 'tracewelld --help'.\n", problem);
    return EXIT_USAGE;
}

static int run_command(const struct settings *settings)
{
    const struct command *command = commands;
    char **operands = settings->operands;
    size_t count = 0;
    struct error err;

    while (*operands && strcmp(command->name, *operands) != 0)
        if (++command == commands + COUNT_OF(commands))
            return complain("there is no such command");
    for (operands += *operands != nullptr; operands[count];)
        count++;
    if (count < command->min_operands || count > command->max_operands)
        return complain("that is the wrong number of operands for the command");
    if (strcmp(settings->log_format, "json") == 0)
        log_as_json();
    int status = command->run(settings, operands, &err);

    if (status < 0)
        log_error(command->failure, &err);
    return status < 0 ? EXIT_FAILURE : status;
}

static void prepare_process()
{
    struct rlimit files;

    umask(077);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    json_set_alloc_funcs(allocate_bytes, free);
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

int main(int argc, char **argv)
{
    struct settings settings;
    struct error err;
    int status = EXIT_SUCCESS;

    prepare_process();
    if (argc == 4 && strcmp(argv[1], WORKER_FLAG) == 0)
        return worker_main(argv[2], strtoull(argv[3], nullptr, 10));
    if (settings_read(&settings, argc, argv, &err))
        status = complain(err.message);
    else if (settings.wants_help)
        print_help();
    else if (settings.wants_version)
        puts("tracewelld " TRACEWELL_VERSION);
    else
        status = run_command(&settings);
    settings_clear(&settings);
    return status;
}
