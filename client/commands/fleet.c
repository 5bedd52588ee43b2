/* tracewell fleet */
#include "base/clock.h"
#include "client/fleet/lists.h"
#include "client/fleet/orders.h"
#include "proto/description.h"
#include "proto/order.h"

static const char *operand(const struct api *api)
{
    return api->arguments->operands[1];
}

/* The caller owns the answer. It takes the body. */
static json_t *post(struct api *api, const char *path, json_t *body, struct error *err)
{
    struct api_request request = api_request("POST", "%s", path);

    request.body = body;
    json_t *answer = api_call(api, request, err);

    json_decref(body);
    return answer;
}

static void append_to(json_t *body, const char *key, json_t *item)
{
    if (!json_object_get(body, key))
        json_object_set_new(body, key, json_array());
    json_array_append_new(json_object_get(body, key), item);
}

static json_t *typed(const char *text)
{
    return json_text(span_of_string(text));
}

/* Puts one option into an order. *filtered is the event that an -f would be for. */
static int add_flag(json_t *body, const struct argument *flag, json_t **filtered, struct error *err)
{
    int64_t number = 0;

    if (strcmp(flag->name, "event") == 0) {
        append_to(body, "events", *filtered = json_pack("{so}", "event", typed(flag->value)));
    } else if (strcmp(flag->name, "trigger") == 0) {
        json_object_set_new(body, "trigger",
                            *filtered = json_pack("{so}", "event", typed(flag->value)));
    } else if (strcmp(flag->name, "filter") == 0) {
        if (!*filtered || json_object_get(*filtered, "filter"))
            return fail(err, E_INVALID,
                        "each -f must follow its own -e or --trigger; join filters with &&");
        json_object_set_new(*filtered, "filter", typed(flag->value));
    } else if (strcmp(flag->name, "preset") == 0) {
        append_to(body, "presets", typed(flag->value));
    } else if (strcmp(flag->name, "label") == 0) {
        if (!json_object_get(body, "labels"))
            json_object_set_new(body, "labels", json_object());
        return description_add_label(json_object_get(body, "labels"), flag->value, err);
    } else if (strcmp(flag->name, "frequency") == 0) {
        json_object_set_new(body, "frequency",
                            json_integer(parse_integer(flag->value, &number) ? number : 0));
    } else if (strcmp(flag->name, "perf") == 0 || strcmp(flag->name, "force") == 0) {
        json_object_set_new(body, flag->name, json_true());
    } else if (strcmp(flag->name, "no-wait") != 0) {
        json_object_set_new(body, flag->name, typed(flag->value));
    }
    return 0;
}

static bool is_own_flag(const char *name)
{
    for (const struct flag *flag = fleet_command.flags; flag->name; flag++)
        if (strcmp(flag->name, name) == 0)
            return true;
    return false;
}

static json_t *body_of_flags(const struct arguments *arguments, struct error *err)
{
    json_t *body = json_object(), *filtered = nullptr;

    array_each (flag, &arguments->flags) {
        if (is_own_flag(flag->name) && add_flag(body, flag, &filtered, err)) {
            json_decref(body);
            return nullptr;
        }
    }
    return body;
}

static int place_order(struct api *api, struct error *err)
{
    json_t *body = body_of_flags(api->arguments, err);

    if (!body)
        return -1;
    int64_t length_ns = order_kind(body) == ORDER_RECORD ? order_duration_ns(body, "duration") : 0;

    return fleet_see_through(api, post(api, "/v1/fleet/orders", body, err), length_ns ?: -1, err);
}

static int take_snapshot(struct api *api, struct error *err)
{
    json_t *body = body_of_flags(api->arguments, err);

    if (body && operand(api))
        json_object_set_new(body, "order", typed(operand(api)));
    return body ? fleet_see_through(api, post(api, "/v1/fleet/snapshots", body, err), 0, err) : -1;
}

static int stop_order(struct api *api, const char *id, struct error *err)
{
    const char *equals = strchr(id, '='); /* as in order=ID, which is how it was printed */

    return fleet_see_through(
        api, fleet_call(api, "DELETE", "orders", equals ? equals + 1 : id, err), 0, err);
}

static int stop_orders(struct api *api, struct error *err)
{
    if (!operand(api) == !argument(api->arguments, "all"))
        return fail(err, E_INVALID, "give an order's id, or --all");
    if (operand(api))
        return stop_order(api, operand(api), err);
    json_t *answer = api_call(api, api_request("GET", "/v1/fleet/orders"), err), *order;
    json_t *stopped = json_array();
    int status = answer ? 0 : -1;
    size_t index;

    json_array_foreach (json_object_get(answer, "orders"), index, order)
        if (!status && order_kind(order) != ORDER_SNAPSHOT &&
            strcmp(json_string_at(order, "state") ?: "", "active") == 0)
            status =
                json_array_append_new(stopped, fleet_call(api, "DELETE", "orders",
                                                          json_string_at(order, "id") ?: "", err));
    json_array_foreach (stopped, index, order)
        status = status < 0 ? status : status | fleet_see_through(api, json_incref(order), 0, err);
    json_decref(stopped);
    json_decref(answer);
    return status;
}

static int forget_agent(struct api *api, struct error *err)
{
    if (!operand(api))
        return fail(err, E_INVALID, "give the agent's name");
    json_t *answer = fleet_call(api, "DELETE", "agents", operand(api), err);

    json_decref(answer);
    return answer ? 0 : -1;
}

static const struct action {
    const char *name, *flags;
    int (*run)(struct api *, struct error *);
    bool takes_operand;
} actions[] = {
    {"ls", "select", fleet_list_agents},
    {"orders", "", fleet_list_orders},
    {"record",
     "select event filter preset perf frequency duration keep trigger cooldown name label no-wait",
     place_order},
    {"snapshot", "select reason force no-wait", take_snapshot, true},
    {"stop", "all no-wait", stop_orders, true},
    {"forget", "", forget_agent, true},
};

static int check_usage(const struct action *action, const struct arguments *arguments,
                       struct error *err)
{
    json_t *given = json_object();

    array_each (flag, &arguments->flags)
        if (is_own_flag(flag->name))
            json_object_set_new(given, flag->name, json_null());
    int status = json_check_keys(given, action->flags, "option", err);

    json_decref(given);
    if (!status && arguments->operand_count > 1 && !action->takes_operand)
        status = fail(err, E_INVALID, "it takes options only");
    return status ? fail_within(err, "%s", action->name) : 0;
}

static int run(struct api *api, struct error *err)
{
    for (const struct action *action = actions; action < actions + COUNT_OF(actions); action++)
        if (strcmp(action->name, api->arguments->operands[0]) == 0)
            return check_usage(action, api->arguments, err) ? -1 : action->run(api, err);
    return fail(err, E_INVALID, "usage: tracewell fleet %s", fleet_command.operands);
}

const struct command fleet_command = {
    .name = "fleet",
    .operands = "ls | orders | record | snapshot [ORDER] | stop ORDER | forget AGENT",
    .summary = "See the agents, and tell them what to record",
    .details = "record, snapshot and stop wait for the agents, and fail if any did not comply.\n"
               "They print the selector of their traces.\n"
               "The presets are sched, irq, block, net, memory and cpu.\n",
    .examples = "  tracewell fleet record --select service=db -e sched --duration 30s\n"
                "  tracewell fleet record --perf --duration 1m\n"
                "  tracewell fleet record --preset sched --keep 10s --trigger oom:mark_victim\n"
                "  tracewell fleet snapshot --select service=db --reason 'p99 alert'\n",
    .flags =
        (const struct flag[]){
            {"select", 's', "SELECTOR", "only these agents, such as service=db,host!=db-7"},
            {"event", 'e', "EVENT", "a system, an event, SYSTEM:EVENT or a glob", true},
            {"filter", 'f', "FILTER", "an ftrace filter for the last -e or --trigger", true},
            {"preset", 0, "NAME", "a preset's events; may be repeated", true},
            {"perf", 0, nullptr, "sample stacks with perf; -e then names perf's events"},
            {"frequency", 0, "HZ", "with --perf; default 99"},
            {"duration", 0, "TIME", "end after this long; by default the order stands"},
            {"keep", 0, "TIME", "be a flight recorder: hold this much, and send nothing"},
            {"trigger", 0, "EVENT", "with --keep, take a snapshot when this occurs"},
            {"cooldown", 0, "TIME", "with --keep, the least time between snapshots; default 1m"},
            {"name", 0, "NAME", "the traces' name"},
            {"label", 0, "KEY=VALUE", "label the traces; may be repeated", true},
            {"reason", 0, "TEXT", "why the snapshot is taken"},
            {"force", 0, nullptr, "take the snapshot even within the cooldown"},
            {"all", 0, nullptr, "stop every order"},
            {"no-wait", 0, nullptr, "do not wait for the agents"},
            {}},
    .min_operands = 1,
    .max_operands = 2,
    .run_with_api = run,
};
