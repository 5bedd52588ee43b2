/* /v1/fleet, as operators call it. */
#include "server/api/fleet.h"

#include "base/clock.h"
#include "proto/description.h"

enum { SILENCE_S = 15 };

/* An agent that hears of a snapshot later than this has overwritten what it was about. */
enum { SNAPSHOT_PATIENCE_S = 60 };

struct roster *request_roster(const struct request *request)
{
    return fleet_roster(request->server->fleet, request->caller.project.name);
}

/* Heartbeats are many, and what they change is merged as it is saved. */
int run_fleet_route_in_cluster(struct request *request, struct error *err)
{
    struct fleet *fleet = request->server->fleet;
    const struct route *route = request->route;

    if (strcmp(route->method, "GET") == 0 || route->front == take_heartbeat)
        return fleet_catch_up(fleet, err) ?: route->front(request, err);
    if (fleet_begin_change(fleet, err))
        return -1;
    int status = route->front(request, err);

    fleet_end_change(fleet);
    return status;
}

static json_t *describe_agent(const struct agent *agent)
{
    bool is_online =
        agent->is_connected && clock_now_ns(CLOCK_REALTIME) - agent->seen_ns < SILENCE_S * NS_PER_S;
    json_t *object = json_pack("{ss s{} ss so?}", "name", agent->name, "labels", "state",
                               is_online ? "online" : "offline", "last_seen",
                               agent->report ? json_time(agent->seen_ns) : nullptr);

    json_object_update(object, agent->report);
    return object;
}

static int by_name(const void *a, const void *b)
{
    return strverscmp((*(struct agent *const *)a)->name, (*(struct agent *const *)b)->name);
}

int list_agents(struct request *request, struct error *err)
{
    struct roster *roster = request_roster(request);
    const char *selector = json_string_at(request->parameters, "select");

    if (agent_is_selected(nullptr, selector, err) < 0)
        return -1;
    json_t *agents = json_array();

    array_sort(&roster->agents, by_name);
    array_each (agent, &roster->agents)
        if (agent_is_selected(*agent, selector, err))
            json_array_append_new(agents, describe_agent(*agent));
    request_reply(request, 200, json_pack("{so}", "agents", agents));
    return 0;
}

/* Its token may have been revoked already. */
int dismiss_agent(struct request *request, struct agent *agent, struct error *err)
{
    if (access_revoke(request->server, request->caller.project.name, agent->token, err) &&
        err->code != E_NOT_FOUND)
        return -1;
    return roster_forget(agent, err);
}

int forget_agent(struct request *request, struct error *err)
{
    struct agent *agent = roster_agent(request_roster(request), request->name);

    if (!agent)
        return fail(err, E_NOT_FOUND, "there is no agent \"%s\"", request->name);
    if (dismiss_agent(request, agent, err))
        return -1;
    request_reply(request, 204, nullptr);
    return 0;
}

static json_t *describe_progress(const struct order *order)
{
    json_t *agents = json_array(), *entry;
    const char *name;

    json_object_foreach (order->progress, name, entry) {
        json_t *agent = json_pack("{ss}", "name", name);

        json_object_update(agent, entry);
        if (progress_of(entry) == PROGRESS_WAITING && !order_is_active(order))
            json_object_set_new(agent, "state", json_string(progress_name(PROGRESS_MISSED)));
        json_array_append_new(agents, agent);
    }
    return agents;
}

static json_t *describe_order(const struct order *order)
{
    const char *id = json_string_at(order->terms, "id");
    enum order_kind kind = order_kind(order->terms);
    int64_t end_ns = order_end_ns(order->terms);
    json_t *object =
        json_pack("{ss ss ss so so? so}", "id", id, "kind", order_kind_name(kind), "state",
                  order_is_active(order) ? "active" : "ended", "created",
                  json_time(json_integer_at(order->terms, "created_ns")), "ends",
                  end_ns < INT64_MAX ? json_time(end_ns) : nullptr, "traces",
                  json_sprintf("%s=%s", kind == ORDER_SNAPSHOT ? "incident" : "order", id));

    json_object_update(object, order->terms);
    json_object_del(object, "created_ns");
    json_object_del(object, "ends_ns");
    json_object_set_new(object, "agents", describe_progress(order));
    return object;
}

int list_orders(struct request *request, struct error *err)
{
    const struct roster *roster = request_roster(request);
    json_t *orders = json_array();

    for (size_t i = roster->orders.count; i--;)
        json_array_append_new(orders, describe_order(roster->orders.items[i]));
    request_reply(request, 200, json_pack("{so}", "orders", orders));
    return 0;
}

static struct order *find_order(const struct request *request, const char *id, struct error *err)
{
    struct order *order = roster_order(request_roster(request), id);

    if (!order)
        error_set(err, E_NOT_FOUND, "there is no order \"%s\"", id);
    return order;
}

int show_order(struct request *request, struct error *err)
{
    const struct order *order = find_order(request, request->name, err);

    if (order)
        request_reply(request, 200, describe_order(order));
    return order ? 0 : -1;
}

int withdraw_order(struct request *request, struct error *err)
{
    struct order *order = find_order(request, request->name, err);

    if (!order || roster_end_order(request_roster(request), order, err))
        return -1;
    request_reply(request, 200, describe_order(order));
    return 0;
}

static int check_selector(const json_t *body, struct error *err)
{
    json_t *selector = json_object_get(body, "select");

    if (selector && description_check_text("select", selector, err))
        return -1;
    return agent_is_selected(nullptr, json_string_value(selector), err) < 0 ? -1 : 0;
}

static void expect(json_t *progress, const struct agent *agent)
{
    json_object_set_new(progress, agent->name,
                        json_pack("{ss}", "state", progress_name(PROGRESS_WAITING)));
}

/* Takes the terms and the progress. A duration of 0 is none. */
static int issue(struct request *request, json_t *terms, json_t *progress, int64_t duration_ns,
                 struct error *err)
{
    int64_t now = clock_now_ns(CLOCK_REALTIME);

    json_object_set_new(terms, "created_ns", json_integer(now));
    if (duration_ns)
        json_object_set_new(terms, "ends_ns", json_integer(time_add(now, duration_ns)));
    const struct order *order = roster_add_order(request_roster(request), terms, progress, err);

    if (!order)
        return -1;
    json_object_set(request->body, "id", json_object_get(terms, "id")); /* for the audit log */
    request_reply(request, 201, describe_order(order));
    return 0;
}

int place_order(struct request *request, struct error *err)
{
    const struct roster *roster = request_roster(request);
    const char *selector = json_string_at(request->body, "select");

    if (order_check(request->body, err) || check_selector(request->body, err))
        return -1;
    int64_t duration_ns = order_duration_ns(request->body, "duration");
    json_t *progress = json_object();

    array_each (agent, &roster->agents)
        if (agent_is_selected(*agent, selector, err))
            expect(progress, *agent);
    if (json_object_size(progress) || !duration_ns)
        return issue(request, json_copy(request->body), progress, duration_ns, err);
    json_decref(progress);
    return selector ? fail(err, E_NOT_FOUND, "no agent matches \"%s\"", selector)
                    : fail(err, E_NOT_FOUND, "no agent is enrolled");
}

bool has_cooled_down(const struct order *flight, const struct agent *agent)
{
    return clock_now_ns(CLOCK_REALTIME) - json_integer_at(flight->snapshots, agent->name) >=
           order_cooldown_ns(flight->terms);
}

/* The flight recorders and the agents that a snapshot would be of. */
struct crew {
    json_t *flights, *progress;
    bool has_cooled_down; /* some of them have */
};

static void add_to_crew(struct crew *crew, const struct roster *roster, const struct order *flight,
                        const char *selector)
{
    bool has_any = false;
    struct error ignored;

    array_each (agent, &roster->agents) {
        if (progress_of(json_object_get(flight->progress, (*agent)->name)) >= PROGRESS_DONE ||
            !agent_is_selected(*agent, selector, &ignored))
            continue;
        expect(crew->progress, *agent);
        crew->has_cooled_down |= has_cooled_down(flight, *agent);
        has_any = true;
    }
    if (has_any)
        json_array_append(crew->flights, json_object_get(flight->terms, "id"));
}

static void start_cooldown(const struct roster *roster, const struct crew *crew)
{
    json_t *now = json_integer(clock_now_ns(CLOCK_REALTIME)), *id, *entry;
    const char *name;
    size_t index;

    json_array_foreach (crew->flights, index, id) {
        struct order *flight = roster_order(roster, json_string_value(id));

        json_object_foreach (crew->progress, name, entry)
            json_object_set(flight->snapshots, name, now);
        flight->is_unsaved = true;
    }
    json_decref(now);
}

int order_snapshot(struct request *request, struct snapshot_wish wish, struct error *err)
{
    const struct roster *roster = request_roster(request);
    struct crew crew = {json_array(), json_object()};
    int status;

    array_each (order, &roster->orders)
        if (order_kind((*order)->terms) == ORDER_FLIGHT && order_is_active(*order) &&
            (!wish.flight || wish.flight == *order))
            add_to_crew(&crew, roster, *order, wish.selector);
    if (!json_array_size(crew.flights))
        status = fail(err, E_NOT_FOUND,
                      "no such agent runs a flight recorder: place an order with keep");
    else if (!crew.has_cooled_down && !wish.is_forced)
        status = fail(err, E_CONFLICT,
                      "these agents' last snapshot is within its cooldown; force overrides that");
    else
        status = issue(request,
                       json_pack("{sO ss* ss*}", "flights", crew.flights, "select", wish.selector,
                                 "reason", wish.reason),
                       json_incref(crew.progress), SNAPSHOT_PATIENCE_S * NS_PER_S, err);
    if (!status)
        start_cooldown(roster, &crew);
    json_decref(crew.flights);
    json_decref(crew.progress);
    return status;
}

int take_snapshot(struct request *request, struct error *err)
{
    json_t *body = request->body, *reason = json_object_get(body, "reason");
    json_t *flight = json_object_get(body, "order"), *force = json_object_get(body, "force");
    struct snapshot_wish wish = {nullptr, json_string_at(body, "select"), json_string_value(reason),
                                 json_is_true(force)};

    if (json_check_keys(body, "select order reason force", "key", err) ||
        check_selector(body, err) || (reason && description_check_text("reason", reason, err)) ||
        (flight && (description_check_text("order", flight, err) ||
                    !(wish.flight = find_order(request, json_string_value(flight), err)))))
        return -1;
    if (force && !json_is_boolean(force))
        return fail(err, E_INVALID, "force must be true or false");
    return order_snapshot(request, wish, err);
}
