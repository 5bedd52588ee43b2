/* tracewell report */
#include "client/command.h"

static int run(const struct arguments *arguments, struct error *err)
{
    return fail(err, E_INVALID, "this command is not built yet");
}

const struct command report_command = {"report", "", "Not built yet",
                                       .examples = "  tracewell report\n", .run = run};
