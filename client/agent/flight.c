/* Flight recorders, whose rings overwrite themselves unread, and snapshots of them. */
#include "client/agent/duty.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "client/output/display.h"
#include "client/sources/ftrace_recorder.h"
#include "proto/trace_id.h"

enum { REVIEW_MS = 1000 };

/* The rings go on overwriting themselves while the server is asked. */
enum { TRIGGER_TIMEOUT_MS = 2000, TRIGGER_RETRIES = 3 };

/* Rings that start later than this after their order have missed something. */
enum { START_GRACE_MS = 5000 };

static int64_t on_own_clock(struct duty *duty, int64_t server_ns)
{
    struct server_clock clock = agent_clock(duty->agent);

    return time_add(server_ns, -server_clock_offset_ns(&clock));
}

/* What the rings never had, or gave to the last snapshot. Overruns are the recorder's to note. */
static void note_start_of_window(struct duty *flight, struct uplink *uplink, int64_t from_ts)
{
    int64_t ordered_ts = on_own_clock(flight, json_integer_at(flight->terms, "created_ns"));

    if (flight->cause_before == LOSS_AGENT_DOWN)
        from_ts = flight->whole_from_ts - ordered_ts < START_GRACE_MS * NS_PER_MS
                      ? INT64_MAX
                      : MAX(from_ts, ordered_ts);
    if (from_ts < flight->whole_from_ts)
        uplink_note_loss(
            uplink, (struct loss){flight->cause_before, nullptr, from_ts, flight->whole_from_ts});
}

static int read_window(struct duty *flight, struct uplink *uplink, int64_t at_ts, struct error *err)
{
    int64_t from_ts = MAX(time_add(at_ts, -order_duration_ns(flight->terms, "keep")), 1);
    struct ftrace_source source = {&flight->instance, &flight->events, .from_ts = from_ts};
    struct ftrace_recorder *recorder = ftrace_recorder_start(source, uplink, err);

    if (!recorder)
        return -1;
    note_start_of_window(flight, uplink, from_ts);
    int status = ftrace_recorder_catch_up(recorder, flight->agent->egress.quit_fd, err);

    ftrace_recorder_free(recorder);
    flight->whole_from_ts = clock_now_ns(CLOCK_MONOTONIC);
    flight->cause_before = LOSS_EARLIER_SNAPSHOT;
    flight->saved_ms = clock_steady_ms();
    if (!status)
        uplink_end(uplink);
    return status;
}

/* Spools the window that ends at `at_ts`, and what has come since. The caller frees *uplink. */
static int save_window(struct duty *flight, const char *incident, int64_t at_ts,
                       struct uplink **uplink, struct error *err)
{
    int status;

    pthread_mutex_lock(&flight->ring_lock);
    if (flight->progress != PROGRESS_ARMED || !flight->instance.path)
        status = fail(err, E_CONFLICT, "the flight recorder %s is not running", flight->id);
    else if (spool_is_full(flight->agent->egress.spool))
        status = fail(err, E_NO_SPACE, "the spool is full");
    else if (duty_enable_new_events(flight, err) ||
             !(*uplink = duty_start_trace(flight, incident, err)))
        status = -1;
    else
        status = read_window(flight, *uplink, at_ts, err);
    pthread_mutex_unlock(&flight->ring_lock);
    return status;
}

/* Every window is saved before any is waited for. */
int save_snapshot(struct duty *duty, struct error *err)
{
    int64_t at_ts = on_own_clock(duty, json_integer_at(duty->terms, "created_ns"));
    ARRAY(struct uplink *) uplinks = {};
    int status = duty->flights.count ? 0 : fail(err, E_CONFLICT, "no flight recorder is running");

    array_each (flight, &duty->flights)
        status |= save_window(*flight, duty->id, at_ts, array_push(&uplinks), err);
    array_each (uplink, &uplinks) {
        if ((duty->uplink = *uplink) && uplink_has_ended(*uplink))
            status |= duty_deliver(duty, err);
        uplink_free(*uplink);
    }
    duty->uplink = nullptr;
    free(uplinks.items);
    return status;
}

/* With the server away, this machine's window is an incident by itself, and waits in the spool. */
static void save_alone(struct duty *flight, int64_t at_ts)
{
    char incident[TRACE_ID_DIGITS + 1];
    struct uplink *uplink = nullptr;
    struct error err;

    snprintf(incident, sizeof incident, TRACE_ID_FORMAT, order_new_id());
    if (save_window(flight, incident, at_ts, &uplink, &err))
        notice("order %s: warning: the trigger fired, but %s", flight->id, err.message);
    else
        notice("order %s: the server is away, so incident %s is of this machine alone", flight->id,
               incident);
    uplink_free(uplink);
}

/* The server orders the snapshot, of this agent as of the others. A conflict means that it has. */
static bool ask_for_snapshot(struct duty *flight)
{
    struct api api = {*flight->agent->egress.remote};
    struct backoff backoff = {};
    int64_t end_ms = clock_steady_ms() + TRIGGER_TIMEOUT_MS;
    struct error err;
    json_t *snapshot;

    do
        snapshot = agent_call(flight->agent, &api, "/v1/fleet/triggers",
                              json_pack("{ss}", "order", flight->id), TRIGGER_TIMEOUT_MS, &err);
    while (!snapshot && error_may_pass(&err) && backoff.failures < TRIGGER_RETRIES &&
           clock_steady_ms() < end_ms && agent_back_off(flight->agent, &backoff, &err));
    bool is_ordered = snapshot || err.code == E_CONFLICT;

    json_decref(snapshot);
    curl_easy_cleanup(api.curl);
    return is_ordered;
}

static void fire(struct duty *flight)
{
    int64_t now_ts = clock_now_ns(CLOCK_MONOTONIC);

    if (!ask_for_snapshot(flight))
        save_alone(flight, now_ts);
}

static bool take_events(int pipe)
{
    char text[4096];
    bool has_any = false;

    while (read(pipe, text, sizeof text) > 0)
        has_any = true;
    return has_any;
}

static bool is_cooling_down(const struct duty *flight)
{
    return flight->saved_ms &&
           clock_steady_ms() - flight->saved_ms < order_cooldown_ns(flight->terms) / NS_PER_MS;
}

/* The trigger's instance is off while it is read, and for a while after: a flood costs nothing. */
static int watch(struct duty *flight, const struct instance *trigger, int pipe, struct error *err)
{
    while (!duty_is_over(flight)) {
        struct pollfd watched[] = {{flight->stop_fd, POLLIN}, {pipe, POLLIN}};

        if (poll(watched, COUNT_OF(watched), REVIEW_MS) <= 0 || !watched[1].revents)
            continue;
        if (instance_write(trigger, "tracing_on", "0", err))
            return -1;
        if (take_events(pipe) && !is_cooling_down(flight))
            fire(flight);
        do
            poll(watched, 1, REVIEW_MS);
        while (is_cooling_down(flight) && !duty_is_over(flight));
        if (instance_write(trigger, "tracing_on", "1", err))
            return -1;
    }
    return 0;
}

/* Returns the pipe of an instance that records the trigger and nothing else, or -1. */
static int arm_trigger(struct duty *flight, struct instance *trigger, struct error *err)
{
    if (instance_create(trigger, err) || duty_set_up_trigger(flight, trigger, err) ||
        instance_write(trigger, "tracing_on", "1", err))
        return -1;
    int pipe = instance_open(trigger, "trace_pipe", O_RDONLY | O_NONBLOCK);

    return pipe < 0 ? fail_errno(err, "watching the trigger") : pipe;
}

int keep_flight(struct duty *flight, struct error *err)
{
    struct instance trigger = {};
    int pipe = -1;

    pthread_mutex_lock(&flight->ring_lock);
    bool failed = instance_create(&flight->instance, err) || duty_set_up(flight, err) ||
                  instance_write(&flight->instance, "tracing_on", "1", err) ||
                  (json_object_get(flight->terms, "trigger") &&
                   (pipe = arm_trigger(flight, &trigger, err)) < 0);

    flight->whole_from_ts = clock_now_ns(CLOCK_MONOTONIC);
    flight->cause_before = LOSS_AGENT_DOWN;
    if (!failed)
        duty_report(flight, PROGRESS_ARMED);
    pthread_mutex_unlock(&flight->ring_lock);
    failed = failed || watch(flight, &trigger, pipe, err);
    if (pipe >= 0)
        close(pipe);
    instance_destroy(&trigger);
    pthread_mutex_lock(&flight->ring_lock);
    instance_destroy(&flight->instance);
    pthread_mutex_unlock(&flight->ring_lock);
    return failed ? -1 : 0;
}
