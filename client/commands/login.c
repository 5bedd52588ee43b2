/* tracewell login */
#include "client/output/display.h"
#include "client/remote/api.h"

static int log_in(const struct arguments *arguments, struct error *err)
{
    struct api api = {.arguments = arguments};
    json_t *answer = nullptr;
    char *path = nullptr;
    bool failed = remote_for_login(&api.remote, arguments->operands[0], arguments, err) ||
                  !(answer = api_call(&api, api_request("GET", "/v1/whoami"), err)) ||
                  remote_save(&api.remote, &path, err);

    if (!failed && argument(arguments, "json")) {
        json_t *saved =
            json_pack("{ss so}", "url", api.remote.url, "path", json_text(span_of_string(path)));

        print_json(arguments, saved);
        json_decref(saved);
    } else if (!failed) {
        printf("Logged in to %s. The token is saved in %s.\n", api.remote.url, path);
    }
    json_decref(answer);
    free(path);
    api_close(&api);
    return failed ? -1 : 0;
}

const struct command login_command = {
    .name = "login",
    .operands = "[URL]",
    .summary = "Check a server and a token, and save them for later commands",
    .details = "The token comes from --token-file, $TRACEWELL_TOKEN or standard input.\n"
               "The login also serves commands that you run with sudo.\n",
    .examples = "  tracewell login https://traces.example.org:7443\n"
                "  tracewell login --token-file /var/lib/tracewell/admin.token\n",
    .max_operands = 1,
    .run = log_in,
};
