/* /v1/fleet, as agents call it. */
#include "server/api/fleet.h"

#include <stdio.h>

#include "base/clock.h"
#include "proto/description.h"

enum { HOLD_MAX_MS = 10000, ERROR_MAX_BYTES = 2048 };

/* The answer to an enrolment may get lost, so its sender may repeat one that was never used. */
static int free_name(struct request *request, const char *name, struct error *err)
{
    struct agent *holder = roster_agent(request_roster(request), name);

    if (*request->caller.host && strcmp(request->caller.host, name) != 0)
        return fail(err, E_FORBIDDEN, "this token is for the host %s", request->caller.host);
    if (holder && (holder->report || holder->enrolled_by != request->caller.token))
        return fail(err, E_CONFLICT,
                    "an agent is enrolled as %s already: choose another name, or run 'tracewell "
                    "fleet forget %s'",
                    name, name);
    return holder ? dismiss_agent(request, holder, err) : 0;
}

int enrol_agent(struct request *request, struct error *err)
{
    const char *name = json_string_at(request->body, "name") ?: "";
    struct grant grant = {.project = request->caller.project,
                          .scopes = SCOPE_INGEST,
                          .name = "agent",
                          .created_ns = clock_now_ns(CLOCK_REALTIME)};
    struct buffer token = {};

    /* One that can send as a host gains nothing by enrolling, and so no more time either. */
    if (!(request->caller.scopes & SCOPE_ENROL))
        grant.expires_ns = request->caller.expires_ns;
    snprintf(grant.host, sizeof grant.host, "%s", name);
    bool failed =
        json_check_keys(request->body, "name", "key", err) || agent_name_check(name, err) ||
        free_name(request, name, err) || access_issue(request->server, &grant, &token, err) ||
        roster_enrol(request_roster(request), name, grant.token, request->caller.token, err);

    if (!failed)
        request_reply(request, 201,
                      json_pack("{ss ss}", "name", name, "token", buffer_string(&token)));
    buffer_free(&token);
    return failed ? -1 : 0;
}

static struct agent *calling_agent(const struct request *request)
{
    return map_get(&request_roster(request)->agents_by_token, request->caller.token);
}

static int refuse_stranger(struct error *err)
{
    return fail(err, E_FORBIDDEN, "this route needs the token that an agent got when it enrolled");
}

static int check_health(json_t *health, struct error *err)
{
    static const char keys[] = "labels kernel arch version cpus lag_ns spool_bytes spool_max_bytes "
                               "events_per_s bytes_per_s clock_offset_ns clock_error_ns";
    const char *key;
    json_t *value;

    if (description_check_labels(json_object_get(health, "labels"), err) ||
        json_check_keys(health, keys, "key", err))
        return -1;
    json_object_foreach (health, key, value) {
        bool is_text = strstr("kernel arch version", key);

        if (is_text && description_check_text(key, value, err))
            return -1;
        if (!is_text && strcmp(key, "labels") != 0 && !json_is_integer(value) &&
            !json_is_null(value))
            return fail(err, E_INVALID, "%s must be an integer", key);
    }
    return 0;
}

static int check_progress(json_t *progress, struct error *err)
{
    const char *id;
    json_t *entry;

    json_object_foreach (progress, id, entry) {
        json_t *error = json_object_get(entry, "error");

        if (progress_of(entry) == PROGRESS_COUNT ||
            (error && (!json_is_string(error) || json_string_length(error) > ERROR_MAX_BYTES)))
            return fail(err, E_INVALID, "the progress of order \"%s\" is malformed", id);
        if (json_check_keys(entry, "state error", "key", err))
            return -1;
    }
    return 0;
}

/* With the two times that the agent takes, these give its clock's offset. */
static void answer_poll(int fd, short what, void *context)
{
    struct agent *agent = context;
    struct request *poll = agent->poll;

    if (!poll)
        return;
    agent->poll = nullptr;
    request_reply(poll, 200,
                  json_pack("{so sI sI}", "orders", agent_orders(agent), "received_ns",
                            (json_int_t)agent->seen_ns, "sent_ns",
                            (json_int_t)clock_now_ns(CLOCK_REALTIME)));
}

static void on_poll_end(struct request *request)
{
    struct agent *agent = calling_agent(request);

    if (agent && agent->poll == request) {
        agent->poll = nullptr;
        agent_note_hang_up(agent);
    }
}

static bool knows_its_orders(const struct agent *agent, const json_t *known)
{
    json_t *orders = agent_orders(agent), *order;
    bool knows = json_array_size(orders) == json_array_size(known);
    size_t index;

    json_array_foreach (orders, index, order)
        knows &= json_equal(json_object_get(order, "id"), json_array_get(known, index));
    json_decref(orders);
    return knows;
}

int take_heartbeat(struct request *request, struct error *err)
{
    struct agent *agent = calling_agent(request);
    json_t *body = request->body, *health = json_object_get(body, "health");
    int64_t wait_ms = MAX(MIN(json_integer_at(body, "wait_ms"), HOLD_MAX_MS), 0);

    if (!agent)
        return refuse_stranger(err);
    if (json_check_keys(body, "health progress known wait_ms", "key", err) ||
        check_health(health, err) || check_progress(json_object_get(body, "progress"), err))
        return -1;
    answer_poll(-1, 0, agent); /* one whose connection broke unnoticed */
    bool is_first = !agent->report;

    json_decref(agent->report);
    agent->report = json_incref(health);
    agent->seen_ns = clock_now_ns(CLOCK_REALTIME);
    agent->is_connected = true;
    agent_note_progress(agent, json_object_get(body, "progress"));
    /* Until that is known, whoever enrolled it may do so again. */
    if (is_first && request->server->cluster) {
        fleet_save(request->server->fleet);
        if (!(agent = calling_agent(request)))
            return refuse_stranger(err);
    }

    agent->poll = request;
    request->on_end = on_poll_end;
    if (!agent->poll_timer)
        agent->poll_timer = allocated(evtimer_new(request->server->events, answer_poll, agent));
    timer_start(agent->poll_timer,
                knows_its_orders(agent, json_object_get(body, "known")) ? wait_ms : 0);
    return 0;
}

int take_trigger(struct request *request, struct error *err)
{
    const struct agent *agent = calling_agent(request);
    const struct order *flight =
        roster_order(request_roster(request), json_string_at(request->body, "order") ?: "");

    if (!agent)
        return refuse_stranger(err);
    if (json_check_keys(request->body, "order", "key", err))
        return -1;
    if (!flight || !json_object_get(flight->terms, "trigger") ||
        !json_object_get(flight->progress, agent->name))
        return fail(err, E_NOT_FOUND, "this agent has no such order with a trigger");
    if (!has_cooled_down(flight, agent))
        return fail(err, E_CONFLICT, "this agent's last snapshot is within its cooldown");
    char *reason =
        string_format("%.100s on %.150s",
                      order_event_name(json_object_get(flight->terms, "trigger")), agent->name);
    int status = order_snapshot(request, (struct snapshot_wish){flight, .reason = reason}, err);

    free(reason);
    return status;
}
