#include "server/fleet/parts.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/log.h"
#include "proto/trace_id.h"
#include "query/selector.h"
#include "store/catalog_fleet.h"

enum { MAX_ACTIVE_ORDERS = 100, MAX_AGENTS = 50000 };

struct roster *fleet_roster(struct fleet *fleet, const char *project)
{
    array_each (roster, &fleet->rosters)
        if (strcmp((*roster)->project.name, project) == 0)
            return *roster;
    struct roster *roster = *array_push(&fleet->rosters) = allocate(1, sizeof *roster);

    roster->fleet = fleet;
    snprintf(roster->project.name, sizeof roster->project.name, "%s", project);
    return roster;
}

static struct catalog *catalog_of(const struct roster *roster)
{
    return roster->fleet->server->store->catalog;
}

/* ---- Agents ---- */

struct agent *roster_agent(const struct roster *roster, const char *name)
{
    array_each (agent, &roster->agents)
        if (strcmp((*agent)->name, name) == 0)
            return *agent;
    return nullptr;
}

struct agent *roster_add_agent(struct roster *roster, const json_t *document)
{
    struct agent *agent = *array_push(&roster->agents) = allocate(1, sizeof *agent);

    *agent = (struct agent){roster,
                            string_copy(json_string_at(document, "name")),
                            json_integer_at(document, "token"),
                            json_integer_at(document, "enrolled_by"),
                            json_incref(json_object_get(document, "report")),
                            json_integer_at(document, "seen_ns")};
    map_put(&roster->agents_by_token, agent->token, agent);
    return agent;
}

static void free_agent(struct agent *agent)
{
    if (agent->poll_timer)
        event_free(agent->poll_timer);
    json_decref(agent->report);
    free(agent->name);
    free(agent);
}

void roster_remove_agent(struct agent *removed)
{
    struct roster *roster = removed->roster;
    size_t kept = 0;

    map_clear(&roster->agents_by_token, nullptr);
    array_each (agent, &roster->agents) {
        if (*agent == removed)
            continue;
        map_put(&roster->agents_by_token, (*agent)->token, *agent);
        roster->agents.items[kept++] = *agent;
    }
    roster->agents.count = kept;
    free_agent(removed);
}

static int set_durably(struct roster *roster, const char *kind, const char *name, json_t *document,
                       struct error *err)
{
    catalog_begin(catalog_of(roster), TO_WRITE_DURABLY);
    catalog_set_fleet_entry(catalog_of(roster), roster->project.name, kind, name, document);
    return catalog_end(catalog_of(roster), err);
}

int roster_enrol(struct roster *roster, const char *name, uint64_t token, uint64_t enrolled_by,
                 struct error *err)
{
    if (roster->agents.count == MAX_AGENTS)
        return fail(err, E_LIMIT, "a project is limited to %d agents", MAX_AGENTS);
    json_t *document = agent_document(&(struct agent){.name = (char *)name, token, enrolled_by});
    int status = set_durably(roster, "agent", name, document, err);

    if (!status)
        roster_add_agent(roster, document);
    json_decref(document);
    return status;
}

int roster_forget(struct agent *agent, struct error *err)
{
    if (set_durably(agent->roster, "agent", agent->name, nullptr, err))
        return -1;
    roster_remove_agent(agent);
    return 0;
}

void agent_note_hang_up(struct agent *agent)
{
    agent->is_connected = false;
    agent->is_unsaved = true;
    fleet_save_soon(agent->roster->fleet);
}

int agent_is_selected(const struct agent *agent, const char *selector, struct error *err)
{
    json_t *machine = json_pack("{ss* sO*}", "host", agent ? agent->name : nullptr, "labels",
                                agent ? json_object_get(agent->report, "labels") : nullptr);
    int is_selected = selector_picks_machine(selector ?: "", machine, err);

    json_decref(machine);
    return is_selected;
}

/* ---- Orders ---- */

static const char *order_id(const struct order *order)
{
    return json_string_at(order->terms, "id");
}

struct order *roster_order(const struct roster *roster, const char *id)
{
    array_each (order, &roster->orders)
        if (strcmp(order_id(*order), id) == 0)
            return *order;
    return nullptr;
}

static bool has_unfinished_agents(const struct order *order)
{
    const char *name;
    json_t *entry;

    json_object_foreach (order->progress, name, entry)
        if (progress_of(entry) < PROGRESS_DONE)
            return true;
    return false;
}

bool order_is_active(const struct order *order)
{
    return clock_now_ns(CLOCK_REALTIME) < order_end_ns(order->terms);
}

static int oldest_first(const void *a, const void *b)
{
    return COMPARE(json_integer_at((*(struct order *const *)a)->terms, "created_ns"),
                   json_integer_at((*(struct order *const *)b)->terms, "created_ns"));
}

struct order *roster_place_order(struct roster *roster, const json_t *document)
{
    struct order *order = *array_push(&roster->orders) = allocate(1, sizeof *order);

    *order = (struct order){json_incref(json_object_get(document, "terms")),
                            json_incref(json_object_get(document, "progress")),
                            json_incref(json_object_get(document, "snapshots")), json_object()};
    array_sort(&roster->orders, oldest_first);
    return order;
}

static void free_order(struct order *order)
{
    json_decref(order->terms);
    json_decref(order->progress);
    json_decref(order->snapshots);
    json_decref(order->unsaved_progress);
    free(order);
}

void roster_remove_order(struct roster *roster, struct order *removed)
{
    size_t kept = 0;

    array_each (order, &roster->orders)
        if (*order != removed)
            roster->orders.items[kept++] = *order;
    roster->orders.count = kept;
    free_order(removed);
}

size_t roster_count_active_orders(const struct roster *roster)
{
    size_t count = 0;

    array_each (order, &roster->orders)
        count += order_is_active(*order);
    return count;
}

/* An agent whose orders have not changed just gets an early answer. */
void roster_tell_agents(struct roster *roster, const struct order *order)
{
    array_each (agent, &roster->agents)
        if ((*agent)->poll && json_object_get(order->progress, (*agent)->name))
            event_active((*agent)->poll_timer, 0, 0);
}

struct order *roster_add_order(struct roster *roster, json_t *terms, json_t *progress,
                               struct error *err)
{
    json_t *document = json_pack("{so so s{}}", "terms", terms, "progress", progress, "snapshots");
    struct order *order = nullptr;

    json_object_set_new(terms, "id", json_sprintf(TRACE_ID_FORMAT, order_new_id()));
    if (roster_count_active_orders(roster) >= MAX_ACTIVE_ORDERS)
        error_set(err, E_LIMIT, "a project is limited to %d active orders", MAX_ACTIVE_ORDERS);
    else if (set_durably(roster, "order", json_string_at(terms, "id"), document, err) == 0)
        roster_tell_agents(roster, order = roster_place_order(roster, document));
    fleet_save_soon(roster->fleet); /* which forgets old orders */
    json_decref(document);
    return order;
}

static void end_now(json_t *terms)
{
    json_object_set_new(terms, "ends_ns", json_integer(clock_now_ns(CLOCK_REALTIME)));
}

void order_end_if_done(struct order *order)
{
    if (order_kind(order->terms) == ORDER_SNAPSHOT && order_is_active(order) &&
        !has_unfinished_agents(order))
        end_now(order->terms);
}

int roster_end_order(struct roster *roster, struct order *order, struct error *err)
{
    if (!order_is_active(order))
        return 0;
    struct order ended = {json_copy(order->terms), order->progress, order->snapshots};

    end_now(ended.terms);
    json_t *document = order_document(&ended);
    int status = set_durably(roster, "order", order_id(order), document, err);

    if (!status) {
        json_object_update(order->terms, ended.terms);
        roster_tell_agents(roster, order);
    }
    json_decref(ended.terms);
    json_decref(document);
    return status;
}

/* A snapshot is for those that were in flight when it was asked for, once. */
static bool is_for(const struct order *order, const struct agent *agent)
{
    struct error ignored;

    if (order_kind(order->terms) == ORDER_SNAPSHOT)
        return progress_of(json_object_get(order->progress, agent->name)) < PROGRESS_DONE;
    return agent_is_selected(agent, json_string_at(order->terms, "select"), &ignored) > 0;
}

json_t *agent_orders(const struct agent *agent)
{
    json_t *orders = json_array();

    array_each (order, &agent->roster->orders)
        if (order_is_active(*order) && is_for(*order, agent))
            json_array_append(orders, (*order)->terms);
    return orders;
}

void agent_note_progress(struct agent *agent, json_t *progress)
{
    array_each (each, &agent->roster->orders) {
        struct order *order = *each;
        json_t *before = json_object_get(order->progress, agent->name);
        json_t *entry = json_object_get(progress, order_id(order));

        if (!entry || json_equal(entry, before) || (!before && !is_for(order, agent)))
            continue;
        json_object_set(order->progress, agent->name, entry);
        json_object_set(order->unsaved_progress, agent->name, entry);
        order_end_if_done(order);
        order->is_unsaved = true;
    }
    agent->is_unsaved = true;
    fleet_save_soon(agent->roster->fleet);
}

/* ---- The whole ---- */

static void on_save_timer(int fd, short what, void *fleet)
{
    fleet_save(fleet);
}

struct fleet *fleet_new(struct server *server)
{
    struct fleet *fleet = allocate(1, sizeof *fleet);
    struct error err;

    fleet->server = server;
    fleet->save_timer = allocated(evtimer_new(server->events, on_save_timer, fleet));
    if (fleet_catch_up(fleet, &err))
        log_error("loading the fleet's state", &err);
    return fleet;
}

static void free_roster(struct roster *roster)
{
    array_each (agent, &roster->agents)
        free_agent(*agent);
    array_each (order, &roster->orders)
        free_order(*order);
    map_clear(&roster->agents_by_token, nullptr);
    free(roster->agents.items);
    free(roster->orders.items);
    free(roster);
}

void fleet_free(struct fleet *fleet)
{
    if (!fleet)
        return;
    fleet_save(fleet);
    array_each (roster, &fleet->rosters)
        free_roster(*roster);
    free(fleet->rosters.items);
    event_free(fleet->save_timer);
    free(fleet);
}
