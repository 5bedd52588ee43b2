/* tracewell fleet */
#include "client/command.h"

static int run(const struct arguments *arguments, struct error *err)
{
    return fail(err, E_INVALID, "this command is not built yet");
}

const struct command fleet_command = {"fleet", "", "Not built yet",
                                      .examples = "  tracewell fleet\n", .run = run};
