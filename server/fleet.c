#include "server/fleet.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/log.h"
#include "proto/trace_id.h"
#include "query/selector.h"
#include "store/catalog_fleet.h"

enum { SAVE_MS = 10000, MAX_ACTIVE_ORDERS = 100, ENDED_ORDERS_KEPT = 100, MAX_AGENTS = 50000 };

struct fleet {
    struct server *server;
    ARRAY(struct roster *) rosters;
    struct event *save_timer;
};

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

static void save_soon(struct fleet *fleet)
{
    if (!evtimer_pending(fleet->save_timer, NULL))
        timer_start(fleet->save_timer, SAVE_MS);
}

/* ---- Agents ---- */

struct agent *roster_agent(const struct roster *roster, const char *name)
{
    array_each (agent, &roster->agents)
        if (strcmp((*agent)->name, name) == 0)
            return *agent;
    return NULL;
}

static void add_agent(struct roster *roster, const json_t *document)
{
    struct agent *agent = *array_push(&roster->agents) = allocate(1, sizeof *agent);

    *agent = (struct agent){roster,
                            string_copy(json_string_at(document, "name")),
                            json_integer_at(document, "token"),
                            json_integer_at(document, "enrolled_by"),
                            json_incref(json_object_get(document, "report")),
                            json_integer_at(document, "seen_ns")};
    map_put(&roster->agents_by_token, agent->token, agent);
}

static void free_agent(struct agent *agent)
{
    if (agent->poll_timer)
        event_free(agent->poll_timer);
    json_decref(agent->report);
    free(agent->name);
    free(agent);
}

static void remove_agent(struct roster *roster, struct agent *removed)
{
    size_t kept = 0;

    map_clear(&roster->agents_by_token, NULL);
    array_each (agent, &roster->agents) {
        if (*agent == removed)
            continue;
        map_put(&roster->agents_by_token, (*agent)->token, *agent);
        roster->agents.items[kept++] = *agent;
    }
    roster->agents.count = kept;
    free_agent(removed);
}

static json_t *agent_document(const char *name, const struct agent *agent)
{
    return json_pack("{ss sI sI sO* sI}", "name", name, "token", (json_int_t)agent->token,
                     "enrolled_by", (json_int_t)agent->enrolled_by, "report", agent->report,
                     "seen_ns", (json_int_t)agent->seen_ns);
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
    json_t *document = agent_document(name, &(struct agent){.token = token, enrolled_by});
    int status = set_durably(roster, "agent", name, document, err);

    if (!status)
        add_agent(roster, document);
    json_decref(document);
    return status;
}

int roster_forget(struct agent *agent, struct error *err)
{
    if (set_durably(agent->roster, "agent", agent->name, NULL, err))
        return -1;
    remove_agent(agent->roster, agent);
    return 0;
}

int agent_is_selected(const struct agent *agent, const char *selector, struct error *err)
{
    json_t *machine = json_pack("{ss* sO*}", "host", agent ? agent->name : NULL, "labels",
                                agent ? json_object_get(agent->report, "labels") : NULL);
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
    return NULL;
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

static struct order *add_order(struct roster *roster, const json_t *document)
{
    struct order *order = *array_push(&roster->orders) = allocate(1, sizeof *order);

    *order = (struct order){json_incref(json_object_get(document, "terms")),
                            json_incref(json_object_get(document, "progress")),
                            json_incref(json_object_get(document, "snapshots"))};
    return order;
}

static void free_order(struct order *order)
{
    json_decref(order->terms);
    json_decref(order->progress);
    json_decref(order->snapshots);
    free(order);
}

static json_t *order_document(const struct order *order)
{
    return json_pack("{sO sO sO}", "terms", order->terms, "progress", order->progress, "snapshots",
                     order->snapshots);
}

static size_t count_active_orders(const struct roster *roster)
{
    size_t count = 0;

    array_each (order, &roster->orders)
        count += order_is_active(*order);
    return count;
}

/* An agent whose orders have not changed just gets an early answer. */
static void tell_agents(struct roster *roster, const struct order *order)
{
    array_each (agent, &roster->agents)
        if ((*agent)->poll && json_object_get(order->progress, (*agent)->name))
            event_active((*agent)->poll_timer, 0, 0);
    save_soon(roster->fleet);
}

struct order *roster_add_order(struct roster *roster, json_t *terms, json_t *progress,
                               struct error *err)
{
    json_t *document = json_pack("{so so s{}}", "terms", terms, "progress", progress, "snapshots");
    struct order *order = NULL;

    json_object_set_new(terms, "id", json_sprintf(TRACE_ID_FORMAT, order_new_id()));
    if (count_active_orders(roster) >= MAX_ACTIVE_ORDERS)
        error_set(err, E_LIMIT, "a project is limited to %d active orders", MAX_ACTIVE_ORDERS);
    else if (set_durably(roster, "order", json_string_at(terms, "id"), document, err) == 0)
        tell_agents(roster, order = add_order(roster, document));
    json_decref(document);
    return order;
}

static void end_now(json_t *terms)
{
    json_object_set_new(terms, "ends_ns", json_integer(clock_now_ns(CLOCK_REALTIME)));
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
        tell_agents(roster, order);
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
        if (order_kind(order->terms) == ORDER_SNAPSHOT && order_is_active(order) &&
            !has_unfinished_agents(order))
            end_now(order->terms);
        order->is_unsaved = true;
    }
    agent->is_unsaved = true;
    save_soon(agent->roster->fleet);
}

/* ---- Saving and loading ---- */

/* Takes the document. */
static void save(struct roster *roster, const char *kind, const char *name, json_t *document)
{
    catalog_set_fleet_entry(catalog_of(roster), roster->project.name, kind, name, document);
    json_decref(document);
}

static void save_orders(struct roster *roster)
{
    size_t ended = roster->orders.count - count_active_orders(roster), kept = 0;

    array_each (each, &roster->orders) {
        struct order *order = *each;

        if (ended > ENDED_ORDERS_KEPT && !order_is_active(order)) {
            save(roster, "order", order_id(order), NULL);
            free_order(order);
            ended--;
            continue;
        }
        if (order->is_unsaved)
            save(roster, "order", order_id(order), order_document(order));
        order->is_unsaved = false;
        roster->orders.items[kept++] = order;
    }
    roster->orders.count = kept;
}

static void save_all(int fd, short what, void *context)
{
    struct fleet *fleet = context;
    struct error err;

    catalog_begin(fleet->server->store->catalog, TO_WRITE);
    array_each (roster, &fleet->rosters) {
        save_orders(*roster);
        array_each (agent, &(*roster)->agents) {
            if ((*agent)->is_unsaved)
                save(*roster, "agent", (*agent)->name, agent_document((*agent)->name, *agent));
            (*agent)->is_unsaved = false;
        }
    }
    if (catalog_end(fleet->server->store->catalog, &err))
        log_error("saving the fleet's state", &err);
}

static int oldest_first(const void *a, const void *b)
{
    return COMPARE(json_integer_at((*(struct order *const *)a)->terms, "created_ns"),
                   json_integer_at((*(struct order *const *)b)->terms, "created_ns"));
}

static void load(struct fleet *fleet)
{
    struct catalog *catalog = fleet->server->store->catalog;
    struct error err;
    json_t *entry;
    size_t index;

    catalog_begin(catalog, TO_READ);
    json_t *agents = catalog_list_fleet_entries(catalog, "agent");
    json_t *orders = catalog_list_fleet_entries(catalog, "order");

    if (catalog_end(catalog, &err))
        log_error("loading the fleet's state", &err);
    json_array_foreach (agents, index, entry)
        add_agent(fleet_roster(fleet, json_string_at(entry, "project")),
                  json_object_get(entry, "document"));
    json_array_foreach (orders, index, entry)
        add_order(fleet_roster(fleet, json_string_at(entry, "project")),
                  json_object_get(entry, "document"));
    array_each (roster, &fleet->rosters)
        array_sort(&(*roster)->orders, oldest_first);
    json_decref(agents);
    json_decref(orders);
}

struct fleet *fleet_new(struct server *server)
{
    struct fleet *fleet = allocate(1, sizeof *fleet);

    fleet->server = server;
    fleet->save_timer = allocated(evtimer_new(server->events, save_all, fleet));
    load(fleet);
    return fleet;
}

static void free_roster(struct roster *roster)
{
    array_each (agent, &roster->agents)
        free_agent(*agent);
    array_each (order, &roster->orders)
        free_order(*order);
    map_clear(&roster->agents_by_token, NULL);
    free(roster->agents.items);
    free(roster->orders.items);
    free(roster);
}

void fleet_free(struct fleet *fleet)
{
    if (!fleet)
        return;
    save_all(-1, 0, fleet);
    array_each (roster, &fleet->rosters)
        free_roster(*roster);
    free(fleet->rosters.items);
    event_free(fleet->save_timer);
    free(fleet);
}
