/* tracewell relay */
#include "client/relay/relay.h"

#include <sys/eventfd.h>

#include "base/clock.h"

static int read_port(const struct arguments *arguments, const char *flag, struct service *service,
                     struct error *err)
{
    const char *text = argument(arguments, flag);
    int64_t port = service->port;

    if (text && (!parse_integer(text, &port) || port < 0 || port > UINT16_MAX))
        return fail(err, E_INVALID, "--%s takes a port from 1 to 65535, or 0 for a free one", flag);
    service->port = (uint16_t)port;
    return 0;
}

static int be_patient(struct egress *egress, struct error *err)
{
    egress->is_patient = true;
    egress->quit_fd = eventfd(0, EFD_CLOEXEC);
    return egress->quit_fd < 0 ? fail_errno(err, "starting") : 0;
}

static int run(const struct arguments *arguments, struct error *err)
{
    struct service services[] = {
        {"LTTng control", 5342, serve_lttng_control},
        {"LTTng data", 5343, serve_lttng_data},
        {"trace-cmd", 5340, serve_trace_cmd},
    };
    struct remote remote = {};
    struct egress egress = {};
    json_t *description = arguments_description(arguments, "", err);
    bool failed = !description || read_port(arguments, "control-port", &services[0], err) ||
                  read_port(arguments, "data-port", &services[1], err) ||
                  read_port(arguments, "trace-cmd-port", &services[2], err) ||
                  remote_find(&remote, arguments, err) ||
                  egress_open(&egress, &remote, arguments, err) || be_patient(&egress, err) ||
                  relay_run(&egress, description, services, COUNT_OF(services), err);

    egress_close(&egress);
    remote_clear(&remote);
    json_decref(description);
    return failed ? -1 : 0;
}

const struct command relay_command = {
    .name = "relay",
    .operands = "",
    .summary = "Stand in for lttng-relayd and trace-cmd listen, and forward over TLS",
    .details =
        "It listens on loopback only. Each session, snapshot or recording becomes a trace.\n",
    .examples = "  tracewell relay --label service=db &\n"
                "  lttng create --live --set-url=net://localhost\n"
                "  sudo trace-cmd record -N localhost:5340 -t -e sched\n",
    .flags =
        (const struct flag[]){
            {"control-port", 0, "PORT", "for LTTng's commands; default 5342"},
            {"data-port", 0, "PORT", "for LTTng's packets; default 5343"},
            {"trace-cmd-port", 'p', "PORT", "for trace-cmd record -N; default 5340"},
            EGRESS_FLAGS,
            DESCRIPTION_FLAGS,
            {}},
    .run = run,
};
