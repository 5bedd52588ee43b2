#include "client/agent/duties.h"

#include <inttypes.h>

#include "client/agent/duty.h"
#include "proto/trace_id.h"

enum { RETRY_MS = 60000, SOONEST_NEWS_MS = 50 };

static struct duty *find_duty(const struct agent *agent, const char *id)
{
    array_each (duty, &agent->duties)
        if (id && strcmp((*duty)->id, id) == 0)
            return *duty;
    return nullptr;
}

static bool is_among(const json_t *orders, const struct duty *duty)
{
    const json_t *order;
    size_t index;

    json_array_foreach (orders, index, order)
        if (json_equal(json_object_get(order, "id"), json_object_get(duty->terms, "id")))
            return true;
    return false;
}

static bool is_snapshot(const struct duty *duty)
{
    return order_kind(duty->terms) == ORDER_SNAPSHOT;
}

/* The id goes into file names. */
static struct duty *add_duty(struct agent *agent, json_t *order)
{
    const char *id = json_string_at(order, "id");

    if (!trace_id_parse(id) || find_duty(agent, id))
        return nullptr;
    return *array_push(&agent->duties) = duty_new(agent, order);
}

static int64_t count_tracing(const struct agent *agent)
{
    int64_t count = 0;

    array_each (duty, &agent->duties)
        count += (*duty)->has_thread && !is_snapshot(*duty) && !(*duty)->is_stopped &&
                 (*duty)->progress < PROGRESS_SENDING;
    return count;
}

static void launch(struct agent *agent, struct duty *duty)
{
    struct error err;
    json_t *id;
    size_t index;

    json_array_foreach (json_object_get(duty->terms, "flights"), index, id) {
        struct duty *flight = find_duty(agent, json_string_value(id));

        if (flight && order_kind(flight->terms) == ORDER_FLIGHT)
            *array_push(&duty->flights) = flight;
    }
    if (is_snapshot(duty) || duty->uplink || count_tracing(agent) < agent->max_orders) {
        duty_launch(duty);
        return;
    }
    error_set(&err, E_LIMIT, "the local policy allows %" PRId64 " orders at a time",
              agent->max_orders);
    duty_fail(duty, &err);
}

void duties_resume(struct agent *agent, const json_t *saved, const json_t *due)
{
    char *instances = string_format("%s-*", agent->instance_prefix);
    json_t *order;
    size_t index;

    json_array_foreach (saved, index, order) {
        struct duty *duty = order_kind(order) == ORDER_SNAPSHOT ? nullptr : add_duty(agent, order);

        if (duty)
            duty_adopt(duty);
        if (duty && !is_among(due, duty))
            duty_stop(duty);
    }
    instance_remove_unused(instances);
    array_each (duty, &agent->duties)
        launch(agent, *duty);
    free(instances);
}

/* A snapshot holds pointers to flight recorders. */
static bool is_snapshot_running(const struct agent *agent)
{
    array_each (duty, &agent->duties)
        if (is_snapshot(*duty) && (*duty)->progress == PROGRESS_STARTING)
            return true;
    return false;
}

static bool can_retire(const struct duty *duty, const json_t *orders, const json_t *reported)
{
    enum order_progress progress = progress_of(json_object_get(reported, duty->id));

    if (progress < PROGRESS_DONE || progress == PROGRESS_COUNT)
        return false;
    if (!is_among(orders, duty))
        return true;
    return !is_snapshot(duty) &&
           (progress == PROGRESS_FAILED ? clock_steady_ms() - duty->changed_ms >= RETRY_MS
                                        : duty->is_stopped);
}

void duties_retire(struct agent *agent, const json_t *orders, const json_t *reported)
{
    size_t kept = 0;

    if (is_snapshot_running(agent))
        return;
    array_each (duty, &agent->duties) {
        if (can_retire(*duty, orders, reported))
            duty_free(*duty);
        else
            agent->duties.items[kept++] = *duty;
    }
    agent->duties.count = kept;
}

void duties_follow(struct agent *agent, const json_t *orders)
{
    json_t *order;
    size_t index;

    array_each (duty, &agent->duties)
        if (!is_among(orders, *duty))
            duty_stop(*duty);
    json_array_foreach (orders, index, order) {
        struct duty *duty = add_duty(agent, order);

        if (duty)
            launch(agent, duty);
    }
}

json_t *duties_progress(const struct agent *agent)
{
    json_t *all = json_object();

    array_each (duty, &agent->duties) {
        enum order_progress progress = (*duty)->progress;
        json_t *error = progress > PROGRESS_DONE
                            ? json_text(span_of_string((*duty)->failure.message))
                            : nullptr;

        json_object_set_new(
            all, (*duty)->id,
            json_pack("{ss so*}", "state", progress_name(progress), "error", error));
    }
    return all;
}

/* What has just changed is likely to change again, and one that takes long is asked about less. */
int duties_quiet_ms(struct agent *agent, int limit_ms)
{
    struct server_clock clock = agent_clock(agent);
    int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC) + server_clock_offset_ns(&clock),
            quiet_ms = limit_ms;

    array_each (each, &agent->duties) {
        const struct duty *duty = *each;
        int64_t left_ms = time_add(order_end_ns(duty->terms), -now_ns) / NS_PER_MS;
        bool is_steady = duty->progress == PROGRESS_RECORDING || duty->progress == PROGRESS_ARMED;

        if (duty->progress < PROGRESS_DONE)
            quiet_ms = MIN(quiet_ms, is_steady && !duty->is_stopped
                                         ? left_ms
                                         : clock_steady_ms() - duty->changed_ms);
    }
    return (int)MAX(quiet_ms, SOONEST_NEWS_MS);
}

int64_t duties_lag_ns(const struct agent *agent)
{
    int64_t lag_ns = 0;

    array_each (duty, &agent->duties) {
        int64_t durable_ts = (*duty)->durable_ts;

        lag_ns = MAX(lag_ns, durable_ts ? clock_now_ns(CLOCK_MONOTONIC) - durable_ts : 0);
    }
    return lag_ns;
}

/* Newest first, so that a snapshot ends before its flight recorders. */
void duties_end(struct agent *agent)
{
    array_each (duty, &agent->duties)
        duty_stop(*duty);
    while (agent->duties.count)
        duty_free(agent->duties.items[--agent->duties.count]);
    free(agent->duties.items);
}
