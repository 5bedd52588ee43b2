/* tracewell sql */
#include "client/command.h"

static int run(const struct arguments *arguments, struct error *err)
{
    return fail(err, E_INVALID, "this command is not built yet");
}

const struct command sql_command = {"sql", "", "Not built yet", .examples = "  tracewell sql\n",
                                    .run = run};
