/* tracewell relay */
#include "client/command.h"

static int run(const struct arguments *arguments, struct error *err)
{
    return fail(err, E_INVALID, "this command is not built yet");
}

const struct command relay_command = {"relay", "", "Not built yet",
                                      .examples = "  tracewell relay\n", .run = run};
