#include "client/agent/duty.h"

#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "client/output/display.h"
#include "client/sources/boot.h"

/* A trace has one offset to the server's clock. Past this much drift it gives way to a new one. */
enum { DRIFT_MAX_MS = 10 };

/* How long a quitting agent goes on sending. */
enum { FAREWELL_MS = 2000 };

struct duty *duty_new(struct agent *agent, json_t *terms)
{
    struct duty *duty = allocate(1, sizeof *duty);

    *duty = (struct duty){agent,
                          json_incref(terms),
                          json_string_at(terms, "id"),
                          .stop_fd = eventfd(0, EFD_CLOEXEC),
                          .progress = PROGRESS_STARTING,
                          .changed_ms = clock_steady_ms(),
                          .ring_lock = PTHREAD_MUTEX_INITIALIZER};
    snprintf(duty->run, sizeof duty->run, "%08x", arc4random());
    return duty;
}

void duty_report(struct duty *duty, enum order_progress progress)
{
    duty->changed_ms = clock_steady_ms();
    duty->progress = progress;
    if (progress == PROGRESS_REFUSED || progress == PROGRESS_FAILED)
        notice("order %s: %s: %s", duty->id, progress_name(progress), duty->failure.message);
    else if (duty->instance.name)
        notice("order %s: %s in instance %s", duty->id, progress_name(progress),
               duty->instance.name);
    else
        notice("order %s: %s", duty->id, progress_name(progress));
}

void duty_fail(struct duty *duty, const struct error *err)
{
    duty->failure = *err;
    duty_report(duty, err->code == E_FORBIDDEN ? PROGRESS_REFUSED : PROGRESS_FAILED);
}

/* The server has checked the order too, but the machine does not take its word. */
static int check_terms(const struct duty *duty, struct error *err)
{
    json_t *asked = json_copy(duty->terms);

    json_object_del(asked, "id");
    json_object_del(asked, "created_ns");
    json_object_del(asked, "ends_ns");
    int status = order_check(asked, err);

    json_decref(asked);
    return status;
}

static int carry_out(struct duty *duty, struct error *err)
{
    enum order_kind kind = order_kind(duty->terms);

    if (kind == ORDER_SNAPSHOT)
        return save_snapshot(duty, err);
    if (check_terms(duty, err))
        return -1;
    if (duty_is_over(duty) && !duty->uplink)
        return 0;
    return (kind == ORDER_FLIGHT           ? keep_flight
            : order_uses_perf(duty->terms) ? stream_perf
                                           : stream_ftrace)(duty, err);
}

static void release(struct duty *duty)
{
    instance_destroy(&duty->instance);
    uplink_free(duty->uplink);
    duty->uplink = nullptr;
    duty->durable_ts = 0;
}

static void *work(void *context)
{
    struct duty *duty = context;
    struct error err;
    bool failed = carry_out(duty, &err);

    release(duty);
    if (failed)
        duty_fail(duty, &err);
    else
        duty_report(duty, PROGRESS_DONE);
    return nullptr;
}

void duty_launch(struct duty *duty)
{
    if (!(duty->has_thread =
              duty->stop_fd >= 0 && pthread_create(&duty->thread, nullptr, work, duty) == 0))
        duty_fail(duty, &(struct error){E_LIMIT, "the agent cannot start a thread"});
}

void duty_stop(struct duty *duty)
{
    if (duty->is_stopped)
        return;
    duty->is_stopped = true;
    duty->changed_ms = clock_steady_ms();
    eventfd_write(duty->stop_fd, 1);
}

void duty_free(struct duty *duty)
{
    if (duty->has_thread)
        pthread_join(duty->thread, nullptr);
    release(duty);
    close(duty->stop_fd);
    event_list_clear(&duty->events);
    json_decref(duty->terms);
    free(duty->flights.items);
    free(duty);
}

bool duty_is_over(struct duty *duty)
{
    struct server_clock clock = agent_clock(duty->agent);

    return duty->is_stopped || clock_now_ns(CLOCK_MONOTONIC) + server_clock_offset_ns(&clock) >=
                                   order_end_ns(duty->terms);
}

/* ---- Its traces ---- */

/* The machine's labels win, so that no order makes its traces look like another service's. */
static json_t *describe(const struct duty *duty, const char *incident, int64_t wall_offset_ns)
{
    json_t *labels = json_object(), *terms = duty->terms;
    const char *name =
        json_string_at(terms, "name")
            ?: order_event_name(json_array_get(
                   json_object_get(terms, "presets") ?: json_object_get(terms, "events"), 0));

    json_object_update(labels, json_object_get(terms, "labels"));
    json_object_update(labels, duty->agent->labels);
    json_object_update_new(labels, json_pack("{ss ss*}", "order", duty->id, "incident", incident));
    json_t *description = json_pack(
        "{ss ss so sb sI}", "name", name ?: "perf", "host", duty->agent->name, "labels", labels,
        "pinned", incident != nullptr, "wall_offset_ns", (json_int_t)wall_offset_ns);

    describe_boot(description);
    return description_make_live(description);
}

static void note_clock(struct uplink *uplink, int64_t offset_ns, int64_t error_ns)
{
    uplink_note(uplink, json_pack("{s{sI sI}}", "clock", "wall_offset_ns", (json_int_t)offset_ns,
                                  "error_ns", (json_int_t)error_ns));
}

/* The offset stays, so that events keep their times. The bound grows, in steps, to stay true. */
bool duty_note_clock(const struct duty *duty, struct uplink *uplink)
{
    const json_t *noted = json_object_get(uplink_notes(uplink), "clock");
    struct server_clock clock = agent_clock(duty->agent);
    int64_t error_ns = server_clock_error_ns(&clock, clock_now_ns(CLOCK_MONOTONIC));
    int64_t offset_ns = noted ? json_integer_at(noted, "wall_offset_ns") : clock.offset_ns;
    int64_t drift_ns = llabs(clock.offset_ns - offset_ns);

    if (!clock.is_measured || (noted && drift_ns + error_ns <= json_integer_at(noted, "error_ns")))
        return true;
    if (drift_ns - error_ns > DRIFT_MAX_MS * NS_PER_MS && !order_uses_perf(duty->terms))
        return false;
    note_clock(uplink, offset_ns, (drift_ns + error_ns) / 4 * 5);
    return true;
}

struct uplink *duty_start_trace(struct duty *duty, const char *incident, struct error *err)
{
    struct server_clock clock = agent_clock(duty->agent);
    json_t *description = describe(duty, incident, server_clock_offset_ns(&clock));
    char *name = string_format("%s-%s-%08x", duty->id, duty->run, duty->trace_count++);
    struct uplink *uplink = uplink_start(&duty->agent->egress, name, description, err);

    if (uplink)
        duty_note_clock(duty, uplink);
    json_decref(description);
    free(name);
    return uplink;
}

/* The names are ID-RUN-NUMBER. Only a run's last trace can be under way. */
static bool adopt_trace(struct duty *duty, const char *log_name)
{
    char run[sizeof duty->run];

    if (!span_starts_with(span_of_string(log_name), span_of_string(duty->id)) ||
        strlen(log_name) != strlen(duty->id) + 2 * sizeof run)
        return false;
    snprintf(run, sizeof run, "%.8s", log_name + strlen(duty->id) + 1);
    char *instance = string_format("%s-%s-%s", duty->agent->instance_prefix, duty->id, run);
    bool is_adopted = (duty->uplink = uplink_resume(&duty->agent->egress, log_name)) &&
                      uplink_state(duty->uplink) && !uplink_has_ended(duty->uplink) &&
                      instance_adopt(&duty->instance, instance);

    free(instance);
    if (!is_adopted) {
        release(duty);
        return false;
    }
    memcpy(duty->run, run, sizeof run);
    duty->trace_count = strtoul(strrchr(log_name, '-') + 1, nullptr, 16) + 1;
    return true;
}

void duty_adopt(struct duty *duty)
{
    json_t *names = spool_list(duty->agent->egress.spool);

    for (size_t i = json_array_size(names);
         i-- && !adopt_trace(duty, json_string_value(json_array_get(names, i)));)
        continue;
    json_decref(names);
}

/*
 * An order that the agent's end cuts short stays open. The server then shows the gap, and the next
 * start says how long it was.
 */
int duty_deliver(struct duty *duty, struct error *err)
{
    struct uplink *uplink = duty->uplink;
    const struct egress *egress = &duty->agent->egress;

    duty_report(duty, PROGRESS_SENDING);
    if (!egress_is_quitting(egress, 0) && !uplink_has_ended(uplink))
        uplink_end(uplink);
    if (uplink_drain(uplink, 0, err) && !egress_is_quitting(egress, 0))
        return -1;
    return uplink_linger(uplink, FAREWELL_MS, err);
}
