#include "client/cli/command.h"

#include <getopt.h>
#include <stdio.h>

#include "proto/description.h"

enum { MAX_FLAGS = 40, FIRST_LONG_ONLY = 256 };

static const struct flag common_flags[] = {
    {"json", 0, nullptr, "print JSON, for scripts"},
    {"int64", 0, "string", "with --json, quote integers, for JavaScript and jq 1.6"},
    {"url", 0, "URL", "the server; default $TRACEWELL_URL, or that of `tracewell login`"},
    {"token-file", 0, "FILE", "the token; default $TRACEWELL_TOKEN, or that of `tracewell login`"},
    {"help", 'h', nullptr, "print this"},
    {},
};

struct flag_set {
    const struct flag *flags[MAX_FLAGS];
    struct option options[MAX_FLAGS + 1];
    char letters[2 * MAX_FLAGS + 3];
    int count;
};

static void add_flags(struct flag_set *set, const struct flag *flag)
{
    for (; flag && flag->name; flag++, set->count++) {
        set->flags[set->count] = flag;
        set->options[set->count] =
            (struct option){flag->name, flag->value ? required_argument : no_argument,
                            .val = flag->letter ? flag->letter : FIRST_LONG_ONLY + set->count};
        if (flag->letter)
            sprintf(set->letters + strlen(set->letters), "%c%s", flag->letter,
                    flag->value ? ":" : "");
    }
}

/* Returns 1 if no more flags follow, 0, or -1. */
static int take_flag(struct arguments *arguments, const struct flag_set *set, int code,
                     const char *word, struct error *err)
{
    for (int i = 0; i < set->count; i++) {
        const struct flag *flag = set->flags[i];

        if (set->options[i].val != code)
            continue;
        if (!flag->repeats && argument(arguments, flag->name))
            return fail(err, E_INVALID, "--%s is given twice", flag->name);
        *array_push(&arguments->flags) = (struct argument){flag->name, flag->value ? optarg : ""};
        return flag->ends_flags;
    }
    if (code == '?' && optopt > 0 && optopt < FIRST_LONG_ONLY)
        return fail(err, E_INVALID, "unknown option -%c", optopt);
    return fail(err, E_INVALID, code == ':' ? "%s needs a value" : "unknown option %s", word);
}

int arguments_parse(struct arguments *arguments, const struct command *command, int argc,
                    char **argv, struct error *err)
{
    struct flag_set set = {};

    *arguments = (struct arguments){};
    snprintf(set.letters, sizeof set.letters, "%s:", command->operands_end_flags ? "+" : "");
    add_flags(&set, command->flags);
    add_flags(&set, common_flags);
    for (int code, is_last = 0;
         !is_last && (code = getopt_long(argc, argv, set.letters, set.options, nullptr)) != -1;)
        if ((is_last = take_flag(arguments, &set, code, argv[optind - 1], err)) < 0)
            return -1;
    arguments->operands = argv + optind;
    arguments->operand_count = argc - optind;
    if (!argument(arguments, "help") && (arguments->operand_count < command->min_operands ||
                                         arguments->operand_count > command->max_operands))
        return fail(err, E_INVALID, "usage: tracewell %s [OPTION]... %s", command->name,
                    command->operands);
    const char *integers = argument(arguments, "int64");

    if (integers && strcmp(integers, "string") != 0 && strcmp(integers, "number") != 0)
        return fail(err, E_INVALID, "--int64 must be string or number");
    return 0;
}

const char *argument(const struct arguments *arguments, const char *name)
{
    array_each (flag, &arguments->flags)
        if (strcmp(flag->name, name) == 0)
            return flag->value;
    return nullptr;
}

json_t *arguments_description(const struct arguments *arguments, const char *default_name,
                              struct error *err)
{
    const char *name = argument(arguments, "name"), *host = argument(arguments, "host");
    json_t *labels = json_object();
    json_t *description =
        json_pack("{so so* so}", "name", json_text(span_of_string(name ? name : default_name)),
                  "host", host ? json_text(span_of_string(host)) : nullptr, "labels", labels);
    int status = 0;

    array_each (flag, &arguments->flags)
        if (!status && strcmp(flag->name, "label") == 0)
            status = description_add_label(labels, flag->value, err);
    if (!status && !description_check(description, err))
        return description;
    json_decref(description);
    return nullptr;
}

static void print_flags(const struct flag *flag)
{
    for (; flag && flag->name; flag++) {
        int width = flag->letter ? printf("  -%c, ", flag->letter) : printf("      ");

        width += printf("--%s %s", flag->name, flag->value ? flag->value : "");
        printf("%*s%s\n", MAX(26 - width, 1), "", flag->help);
    }
}

void command_print_help(const struct command *command)
{
    printf("Usage: tracewell %s [OPTION]... %s\n%s.\n\n", command->name, command->operands,
           command->summary);
    if (command->details)
        printf("%s\n", command->details);
    print_flags(command->flags);
    print_flags(common_flags);
    printf("\nExamples:\n%s", command->examples);
}
