/* tracewell fleet */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "client/output/display.h"
#include "client/output/grid.h"
#include "client/remote/api.h"
#include "proto/description.h"
#include "proto/order.h"

/* An agent that is online answers within moments. One that is sending is waited for longer. */
enum {
    POLL_MS = 200,
    ANSWER_PATIENCE_MS = 10000,
    DELIVERY_PATIENCE_MS = 60000,
    TROUBLES_SHOWN = 10
};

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

static json_t *call_on(struct api *api, const char *method, const char *collection,
                       const char *name, struct error *err)
{
    struct api_request request = api_request(method, "/v1/fleet/%s/", collection);
    char *escaped = allocated(curl_easy_escape(NULL, name, 0));

    put_string(&request.target, escaped);
    curl_free(escaped);
    return api_call(api, request, err);
}

/* ---- Lists ---- */

static void put_size(struct buffer *out, int64_t bytes)
{
    static const char units[] = "KMGT";
    int unit = -1;

    while (unit < 3 && bytes >> 10 * (unit + 2) > 0)
        unit++;
    if (unit < 0)
        put_format(out, "%" PRId64, bytes);
    else
        put_format(out, "%.1f%c", (double)bytes / (double)(INT64_C(1) << 10 * (unit + 1)),
                   units[unit]);
}

static void put_clock(struct buffer *out, const json_t *agent)
{
    int64_t offset = json_integer_at(agent, "clock_offset_ns");

    if (!json_is_integer(json_object_get(agent, "clock_offset_ns"))) {
        put_byte(out, '-');
        return;
    }
    put_byte(out, offset < 0 ? '-' : '+');
    put_duration(out, llabs(MAX(offset, -INT64_MAX)));
    put_string(out, " +/- ");
    put_duration(out, json_integer_at(agent, "clock_error_ns"));
}

static void put_age(struct buffer *out, const char *time)
{
    int64_t ns;

    if (time && parse_rfc3339(time, &ns))
        put_duration(out, MAX(clock_now_ns(CLOCK_REALTIME) - ns, 0) / NS_PER_MS * NS_PER_MS);
    put_string(out, out->size ? " ago" : "-");
}

static void add_agent(struct grid *grid, const json_t *agent)
{
    grid_add(grid, json_object_get(agent, "name"));
    grid_add(grid, json_object_get(agent, "state"));
    put_age(grid_cell(grid), json_string_at(agent, "last_seen"));
    put_duration(grid_cell(grid), json_integer_at(agent, "lag_ns"));
    put_size(grid_cell(grid), json_integer_at(agent, "spool_bytes"));
    grid_add(grid, json_object_get(agent, "events_per_s"));
    put_size(grid_cell(grid), json_integer_at(agent, "bytes_per_s"));
    grid_add(grid, json_object_get(agent, "kernel"));
    put_clock(grid_cell(grid), agent);
    grid_add(grid, json_object_get(agent, "labels"));
}

/* How many of an order's agents have made progress from `first` to `last`. */
static size_t count_agents(const json_t *order, enum order_progress first, enum order_progress last)
{
    size_t index, count = 0;
    const json_t *agent;

    json_array_foreach (json_object_get(order, "agents"), index, agent)
        count += progress_of(agent) >= first && progress_of(agent) <= last;
    return count;
}

static void put_progress(struct buffer *out, const json_t *order)
{
    size_t start = out->size;

    for (enum order_progress progress = 0; progress < PROGRESS_COUNT; progress++)
        if (count_agents(order, progress, progress))
            put_format(out, "%s%zu %s", out->size > start ? ", " : "",
                       count_agents(order, progress, progress), progress_name(progress));
    put_string(out, out->size > start ? "" : "no agents yet");
}

/* What it records, or why a snapshot was taken. */
static void put_subject(struct buffer *out, const json_t *order)
{
    static const char *const lists[] = {"presets", "events"};
    const json_t *item;
    size_t index;

    put_string(out, json_is_true(json_object_get(order, "perf")) ? "perf" : "");
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        json_array_foreach (json_object_get(order, lists[i]), index, item) {
            put_string(out, out->size ? " " : "");
            put_plainly(out, json_object_get(item, "event") ?: item);
        }
    }
    if (!out->size)
        put_plainly(out, json_object_get(order, "reason"));
}

static void add_order(struct grid *grid, const json_t *order)
{
    grid_add(grid, json_object_get(order, "id"));
    grid_add(grid, json_object_get(order, "kind"));
    grid_add(grid, json_object_get(order, "state"));
    put_age(grid_cell(grid), json_string_at(order, "created"));
    grid_add(grid, json_object_get(order, "select"));
    put_subject(grid_cell(grid), order);
    put_progress(grid_cell(grid), order);
}

struct listing {
    const char *key, *heading;
    size_t column_count;
    void (*add_row)(struct grid *, const json_t *);
};

static int list(struct api *api, struct listing listing, struct error *err)
{
    struct api_request request = api_request("GET", "/v1/fleet/%s", listing.key);
    struct grid grid = {listing.column_count};
    size_t index;
    json_t *item;

    api_add(&request, "select", argument(api->arguments, "select"));
    json_t *answer = api_call(api, request, err);

    if (answer && !argument(api->arguments, "json"))
        grid_add_words(&grid, listing.heading);
    json_array_foreach (json_object_get(answer, listing.key), index, item)
        grid.cells.count ? listing.add_row(&grid, item) : print_json(api->arguments, item);
    if (grid.cells.count)
        grid_print(&grid);
    json_decref(answer);
    return answer ? 0 : -1;
}

static int list_agents(struct api *api, struct error *err)
{
    return list(api,
                (struct listing){"agents",
                                 "NAME STATE SEEN LAG SPOOL EVENTS/S BYTES/S KERNEL CLOCK LABELS",
                                 10, add_agent},
                err);
}

static int list_orders(struct api *api, struct error *err)
{
    return list(api,
                (struct listing){"orders", "ID KIND STATE PLACED SELECT WHAT AGENTS", 7, add_order},
                err);
}

/* ---- Orders ---- */

/* Returns how many agents are in trouble. */
static size_t notice_troubles(const json_t *order)
{
    size_t index, count = 0;
    const json_t *agent;

    json_array_foreach (json_object_get(order, "agents"), index, agent) {
        const char *state = json_string_at(agent, "state"), *error = json_string_at(agent, "error");
        bool is_running =
            progress_of(agent) == PROGRESS_RECORDING || progress_of(agent) == PROGRESS_ARMED;

        if (progress_of(agent) == PROGRESS_DONE ||
            (is_running && strcmp(json_string_at(order, "state") ?: "", "active") == 0))
            continue;
        if (count++ < TROUBLES_SHOWN)
            notice("%s: %s%s%s%s", json_string_at(agent, "name"),
                   progress_of(agent) < PROGRESS_DONE ? "still " : "", state, error ? ": " : "",
                   error ?: "");
    }
    if (count > TROUBLES_SHOWN)
        notice("and %zu more; 'tracewell fleet orders --json' has them all",
               count - TROUBLES_SHOWN);
    return count;
}

static void print_order(const struct api *api, const json_t *order)
{
    struct buffer line = {0};

    if (argument(api->arguments, "json")) {
        print_json(api->arguments, order);
        return;
    }
    put_plainly(&line, json_object_get(order, "traces"));
    put_string(&line, "  ");
    put_progress(&line, order);
    puts(buffer_string(&line));
    buffer_free(&line);
}

/* Follows an order until none of its agents is at `last` or before it, or for so long. */
static json_t *await(struct api *api, json_t *order, enum order_progress last, int64_t patience_ms,
                     struct error *err)
{
    for (int64_t end_ms = clock_steady_ms() + patience_ms;
         count_agents(order, 0, last) && clock_steady_ms() < end_ms;) {
        usleep(1000 * POLL_MS);
        json_t *newer = call_on(api, "GET", "orders", json_string_at(order, "id") ?: "", err);

        if (newer || err->code != E_UNAVAILABLE) {
            json_decref(order);
            order = newer;
        }
    }
    return order;
}

/* Takes the order, which may be NULL. `length_ns` is how long until it ends, or -1 if it stands. */
static int see_through(struct api *api, json_t *order, int64_t length_ns, struct error *err)
{
    bool waits = !argument(api->arguments, "no-wait");

    if (waits && order && length_ns > 0)
        notice("%s runs on, even if this is interrupted", json_string_at(order, "traces"));
    if (waits)
        order = length_ns < 0 ? await(api, order, PROGRESS_STARTING, ANSWER_PATIENCE_MS, err)
                              : await(api, order, PROGRESS_SENDING,
                                      length_ns / NS_PER_MS + DELIVERY_PATIENCE_MS, err);
    if (!order)
        return -1;
    print_order(api, order);
    int status = waits && notice_troubles(order) ? EXIT_FAILURE : EXIT_SUCCESS;

    json_decref(order);
    return status;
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
    json_t *body = json_object(), *filtered = NULL;

    array_each (flag, &arguments->flags) {
        if (is_own_flag(flag->name) && add_flag(body, flag, &filtered, err)) {
            json_decref(body);
            return NULL;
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

    return see_through(api, post(api, "/v1/fleet/orders", body, err), length_ns ?: -1, err);
}

static int take_snapshot(struct api *api, struct error *err)
{
    json_t *body = body_of_flags(api->arguments, err);

    if (body && operand(api))
        json_object_set_new(body, "order", typed(operand(api)));
    return body ? see_through(api, post(api, "/v1/fleet/snapshots", body, err), 0, err) : -1;
}

static int stop_order(struct api *api, const char *id, struct error *err)
{
    const char *equals = strchr(id, '='); /* as in order=ID, which is how it was printed */

    return see_through(api, call_on(api, "DELETE", "orders", equals ? equals + 1 : id, err), 0,
                       err);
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
            status = json_array_append_new(
                stopped, call_on(api, "DELETE", "orders", json_string_at(order, "id") ?: "", err));
    json_array_foreach (stopped, index, order)
        status = status < 0 ? status : status | see_through(api, json_incref(order), 0, err);
    json_decref(stopped);
    json_decref(answer);
    return status;
}

static int forget_agent(struct api *api, struct error *err)
{
    if (!operand(api))
        return fail(err, E_INVALID, "give the agent's name");
    json_t *answer = call_on(api, "DELETE", "agents", operand(api), err);

    json_decref(answer);
    return answer ? 0 : -1;
}

static const struct action {
    const char *name, *flags;
    int (*run)(struct api *, struct error *);
    bool takes_operand;
} actions[] = {
    {"ls", "select", list_agents},
    {"orders", "", list_orders},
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
    .details =
        "record, snapshot and stop wait for the agents, and fail if any did not comply. They "
        "print\n"
        "the selector of their traces. The presets are sched, irq, block, net, memory and cpu.\n",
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
            {"perf", 0, NULL, "sample stacks with perf; -e then names perf's events"},
            {"frequency", 0, "HZ", "with --perf; default 99"},
            {"duration", 0, "TIME", "end after this long; by default the order stands"},
            {"keep", 0, "TIME", "be a flight recorder: hold this much, and send nothing"},
            {"trigger", 0, "EVENT", "with --keep, take a snapshot when this occurs"},
            {"cooldown", 0, "TIME", "with --keep, the least time between snapshots; default 1m"},
            {"name", 0, "NAME", "the traces' name"},
            {"label", 0, "KEY=VALUE", "label the traces; may be repeated", true},
            {"reason", 0, "TEXT", "why the snapshot is taken"},
            {"force", 0, NULL, "take the snapshot even within the cooldown"},
            {"all", 0, NULL, "stop every order"},
            {"no-wait", 0, NULL, "do not wait for the agents"},
            {0}},
    .min_operands = 1,
    .max_operands = 2,
    .run_with_api = run,
};
