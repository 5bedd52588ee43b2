/* tracewell compare */
#include "client/command.h"

static int run(const struct arguments *arguments, struct error *err)
{
    return fail(err, E_INVALID, "this command is not built yet");
}

const struct command compare_command = {"compare", "", "Not built yet",
                                        .examples = "  tracewell compare\n", .run = run};
