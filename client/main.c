/* tracewell: finds the command and runs it. */
#include <stdio.h>

#include "client/output/display.h"
#include "client/remote/api.h"

static const struct command *const commands[] = {
    &record_command,  &upload_command, &relay_command, &agent_command, &ls_command,
    &show_command,    &events_command, &query_command, &sql_command,   &report_command,
    &compare_command, &export_command, &rm_command,    &fleet_command, &symbols_command,
    &views_command,   &token_command,  &login_command,
};

static void print_overview(FILE *out)
{
    fputs("Usage: tracewell COMMAND [OPTION]...\nSend traces to a Tracewell server, and ask it "
          "about them.\n\n",
          out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-8s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\nTRACE is an id, a name, or a selector such as last=1 or service=db,host=web-*.\n"
          "Exit status: 0 done, 1 failed, 2 wrong usage, 3 the server is unreachable or busy.\n"
          "'tracewell COMMAND --help' has options and examples.\n",
          out);
}

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
    return nullptr;
}

static int run(const struct command *command, int argc, char **argv)
{
    struct arguments arguments;
    struct error err;
    int status = arguments_parse(&arguments, command, argc, argv, &err);

    if (!status && argument(&arguments, "help"))
        command_print_help(command);
    else if (!status)
        status = command->run ? command->run(&arguments, &err)
                              : api_run(&arguments, command->run_with_api, &err);
    if (status >= 0 && (fflush(stdout) || ferror(stdout)))
        status = fail_errno(&err, "writing the output");
    free(arguments.flags.items);
    return status < 0 ? report_error(command->name, &err) : status;
}

int main(int argc, char **argv)
{
    const char *word = argc > 1 ? argv[1] : "";
    bool wants_help =
        strcmp(word, "help") == 0 || strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
    const struct command *command = find_command(wants_help && argc > 2 ? argv[2] : word);

    json_set_alloc_funcs(allocate_bytes, free);
    if (strcmp(word, "--version") == 0)
        return puts("tracewell " TRACEWELL_VERSION) < 0;
    if (wants_help) {
        command ? command_print_help(command) : print_overview(stdout);
        return EXIT_SUCCESS;
    }
    if (command)
        return run(command, argc - 1, argv + 1);
    if (*word)
        notice("unknown command \"%s\"", word);
    print_overview(stderr);
    return EXIT_USAGE;
}
