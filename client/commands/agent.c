/* tracewell agent */
#include "client/command.h"

static int run(const struct arguments *arguments, struct error *err)
{
    return fail(err, E_INVALID, "this command is not built yet");
}

const struct command agent_command = {"agent", "", "Not built yet",
                                      .examples = "  tracewell agent\n", .run = run};
