/* tracewell record */
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "client/cli/signals.h"
#include "client/commands/delivery.h"
#include "client/output/display.h"
#include "client/remote/traces.h"
#include "client/sources/boot.h"
#include "client/sources/ftrace_recorder.h"
#include "client/sources/ftrace_setup.h"
#include "client/sources/perf_recorder.h"
#include "client/uplink/leftovers.h"
#include "proto/trace_id.h"

struct session {
    struct api *api;
    int64_t duration_ns;
    sigset_t usual_signals;
    int signal_fd;
    struct workload workload;
    struct instance instance;
    struct ftrace_recorder *recorder;
    struct egress egress;
    struct uplink *uplink;
    bool has_begun;
};

/* While the instance exists, a signal must lead to its removal and not straight to an exit. */
static int catch_signals(struct session *session, struct error *err)
{
    sigset_t set = ending_signals();

    sigaddset(&set, SIGQUIT);
    sigaddset(&set, SIGCHLD);
    sigprocmask(SIG_BLOCK, &set, &session->usual_signals);
    session->signal_fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    return session->signal_fd < 0 ? fail_errno(err, "catching signals") : 0;
}

static bool should_stop(struct session *session)
{
    struct signalfd_siginfo signal;
    bool stops = false;

    while (read(session->signal_fd, &signal, sizeof signal) == sizeof signal)
        stops |= signal.ssi_signo != SIGCHLD || workload_has_ended(&session->workload);
    return stops;
}

static int open_trace(struct session *session, json_t *description, struct error *err)
{
    describe_boot(description_make_live(description));
    return (session->uplink = uplink_open_through(&session->egress, description, err)) ? 0 : -1;
}

static int add_wall_offset(struct session *session, json_t *description, struct error *err)
{
    int64_t ns;

    if (instance_wall_offset(&session->instance, &ns, err))
        return -1;
    return json_object_set_new(description, "wall_offset_ns", json_integer(ns));
}

static void announce(const struct session *session, const char *how, const char *where,
                     const char *hint)
{
    uint64_t trace = uplink_trace(session->uplink);

    if (argument(session->api->arguments, "quiet"))
        return;
    notice("recording trace " TRACE_ID_FORMAT " %s %s%s", trace, how, where, hint);
    notice("watch it at " TRACE_PAGE_FORMAT, session->api->remote.url, trace);
}

static int stream_events(struct session *session, struct error *err)
{
    int64_t end_ns = time_add(clock_now_ns(CLOCK_MONOTONIC), session->duration_ns);

    announce(session, "in instance", session->instance.name,
             session->workload.pid ? "" : "; Ctrl-C stops");
    if (workload_release(&session->workload, err))
        return -1;
    session->has_begun = true;
    while (!should_stop(session) && clock_now_ns(CLOCK_MONOTONIC) < end_ns)
        if (ftrace_recorder_step(session->recorder, session->signal_fd, err))
            return -1;
    return ftrace_recorder_stop(session->recorder, session->signal_fd, err);
}

static int record_in_instance(struct session *session, json_t *description, struct error *err)
{
    const struct arguments *arguments = session->api->arguments;
    struct event_list events = {};
    bool failed =
        instance_create(&session->instance, err) ||
        ftrace_setup(&session->instance, arguments, session->workload.pid, &events, err) ||
        add_wall_offset(session, description, err) || open_trace(session, description, err) ||
        !(session->recorder = ftrace_recorder_start(
              (struct ftrace_source){&session->instance, &events}, session->uplink, err)) ||
        stream_events(session, err);

    ftrace_recorder_free(session->recorder);
    event_list_clear(&events);
    instance_destroy(&session->instance);
    return failed ? -1 : 0;
}

/* These return the command's exit status, or -1. */
static int record_with_ftrace(struct session *session, json_t *description, struct error *err)
{
    const struct arguments *arguments = session->api->arguments;
    bool failed =
        workload_prepare(&session->workload, arguments->operands, &session->usual_signals,
                         argument(arguments, "json") ? STDERR_FILENO : STDOUT_FILENO, err) ||
        record_in_instance(session, description, err);
    int exit_status = workload_finish(&session->workload);

    return failed ? -1 : exit_status;
}

static int record_with_perf(struct session *session, json_t *description, struct error *err)
{
    const struct arguments *arguments = session->api->arguments;
    struct perf_recorder recorder = {};
    bool is_stopping = false;
    struct error later;
    int more = open_trace(session, description, err) ||
                       perf_recorder_start(&recorder, arguments->operands, &session->usual_signals,
                                           &session->api->remote, session->uplink, err)
                   ? -1
                   : 1;
    int64_t end_ns = time_add(clock_now_ns(CLOCK_MONOTONIC), session->duration_ns);

    session->has_begun = more > 0;
    if (session->has_begun)
        announce(session, "with", "perf", "");
    while (more > 0) {
        more = perf_recorder_step(&recorder, session->signal_fd, err);
        if ((should_stop(session) || more < 0 || clock_now_ns(CLOCK_MONOTONIC) >= end_ns) &&
            !is_stopping) {
            perf_recorder_interrupt(&recorder);
            is_stopping = true;
        }
    }
    int exit_status = perf_recorder_finish(&recorder, more < 0 ? &later : err);

    return more < 0 ? -1 : is_stopping ? MIN(exit_status, 0) : exit_status;
}

/* An option for ftrace would silently do nothing. */
static int check_perf_flags(const struct arguments *arguments, struct error *err)
{
    for (const struct flag *flag = record_command.flags; strcmp(flag->name, "perf") != 0; flag++)
        if (argument(arguments, flag->name))
            return fail(err, E_INVALID, "--%s is for ftrace; perf's own options go after --perf",
                        flag->name);
    return 0;
}

static int deliver(struct session *session, struct error *err)
{
    if (uplink_close(session->uplink, err))
        return fail_within(err, "%zu bytes were not delivered", uplink_backlog(session->uplink));
    json_t *trace = api_await_trace(session->api, uplink_trace(session->uplink), err);
    int status = trace ? print_delivery(session->api, trace, err) : -1;

    json_decref(trace);
    return status;
}

/* One that never began is deleted. One that broke off stays open, so as not to look whole. */
static void give_up(struct session *session)
{
    struct error ignored;

    if (session->has_begun) {
        uplink_drain(session->uplink, 0, &ignored);
        return;
    }
    uplink_give_up(session->uplink);
    json_decref(api_call(
        session->api,
        api_request("DELETE", "/v1/traces/" TRACE_ID_FORMAT, uplink_trace(session->uplink)),
        &ignored));
}

static int run_session(struct session *session, struct error *err)
{
    const struct arguments *arguments = session->api->arguments;
    const char *duration = argument(arguments, "duration");
    bool uses_perf = argument(arguments, "perf");

    if (duration && !parse_duration(duration, &session->duration_ns))
        return fail(err, E_INVALID, "--duration takes a time such as 30s or 5m");
    if (uses_perf && check_perf_flags(arguments, err))
        return -1;
    json_t *description =
        arguments_description(arguments,
                              uses_perf                  ? "perf"
                              : arguments->operand_count ? basename(arguments->operands[0])
                                                         : "record",
                              err);

    if (!description)
        return -1;
    int workload_status =
        catch_signals(session, err)
            ? -1
            : (uses_perf ? record_with_perf : record_with_ftrace)(session, description, err);
    bool failed = workload_status < 0;

    /* The signals that came so far have been obeyed; the next one ends the program. */
    should_stop(session);
    close(session->signal_fd);
    sigprocmask(SIG_SETMASK, &session->usual_signals, nullptr);
    if (session->uplink && failed)
        give_up(session);
    else if (session->uplink)
        failed = deliver(session, err);
    uplink_free(session->uplink);
    json_decref(description);
    return failed ? -1 : workload_status;
}

static int record(struct api *api, struct error *err)
{
    struct session session = {api, INT64_MAX};
    int status = egress_open(&session.egress, &api->remote, api->arguments, err) ||
                         leftovers_deliver(&session.egress, err)
                     ? -1
                     : run_session(&session, err);

    egress_close(&session.egress);
    return status;
}

const struct command record_command = {
    .name = "record",
    .operands = "[--] [COMMAND [ARGUMENT]...]",
    .summary = "Stream this machine's kernel events, to be queried as they happen",
    .details =
        "It records in a tracefs instance of its own, until COMMAND ends or it is interrupted.\n"
        "If COMMAND fails, its exit status is passed on.\n",
    .examples = "  sudo tracewell record -e sched -e irq\n"
                "  sudo tracewell record -e sched:sched_switch -f 'prev_pid != 0' --duration 30s\n"
                "  sudo tracewell record -e syscalls -F -c --label build=42 -- make -j8\n"
                "  sudo tracewell record --duration 30s --perf -a -g -F 99\n",
    .flags =
        (const struct flag[]){
            {"event", 'e', "EVENT", "a system, an event, SYSTEM:EVENT, a glob, or all", true},
            {"filter", 'f', "FILTER", "an ftrace filter for the last -e", true},
            {"invert", 'v', nullptr, "the -e that follow leave events out"},
            {"ignore", 'i', nullptr, "pass over events that this kernel lacks"},
            {"plugin", 'p', "TRACER", "a tracer, such as function"},
            {"function", 'l', "GLOB", "trace only these functions", true},
            {"notrace", 'n', "GLOB", "do not trace these functions", true},
            {"only-command", 'F', nullptr, "trace only COMMAND"},
            {"pid", 'P', "PID", "trace only this task", true},
            {"children", 'c', nullptr, "with -F or -P, trace their children too"},
            {"stack", 'T', nullptr, "record the kernel's stack at each event"},
            {"buffer", 'b', "KIB", "the size of each CPU's ring buffer"},
            {"clock", 'C', "CLOCK", "the trace clock; default mono"},
            {"cpumask", 'M', "HEX", "trace only these CPUs"},
            {"option", 'O', "OPTION", "set a trace option, or clear it with noOPTION", true},
            {"perf", 0, nullptr, "use perf record, which gets all the words that follow",
             .ends_flags = true},
            {"duration", 0, "TIME", "stop after this long, such as 30s"},
            {"quiet", 'q', nullptr, "do not announce the start"},
            DESCRIPTION_FLAGS,
            EGRESS_FLAGS,
            {}},
    .max_operands = INT32_MAX,
    .operands_end_flags = true,
    .run_with_api = record,
};
