/* tracewell token */
#include "client/command.h"

static int run(const struct arguments *arguments, struct error *err)
{
    return fail(err, E_INVALID, "this command is not built yet");
}

const struct command token_command = {"token", "", "Not built yet",
                                      .examples = "  tracewell token\n", .run = run};
