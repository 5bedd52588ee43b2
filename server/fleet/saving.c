/*
 * The fleet in the catalog. In a cluster each server hears from some of the agents, and learns of
 * the rest from what the others have saved.
 */
#include "server/fleet/parts.h"

#include "base/log.h"
#include "store/catalog_fleet.h"
#include "store/cluster/members.h"

enum { SAVE_MS = 10000, CLUSTER_SAVE_MS = 250, ENDED_ORDERS_KEPT = 100 };

json_t *agent_document(const struct agent *agent)
{
    return json_pack("{ss sI sI sO* sI sb}", "name", agent->name, "token", (json_int_t)agent->token,
                     "enrolled_by", (json_int_t)agent->enrolled_by, "report", agent->report,
                     "seen_ns", (json_int_t)agent->seen_ns, "connected", agent->is_connected);
}

json_t *order_document(const struct order *order)
{
    return json_pack("{sO sO sO}", "terms", order->terms, "progress", order->progress, "snapshots",
                     order->snapshots);
}

static void replace(json_t **member, const json_t *document, const char *key)
{
    json_decref(*member);
    *member = json_incref(json_object_get(document, key));
}

/* Whichever server heard from it last knows best. */
static void adopt_agent(struct roster *roster, const char *name, const json_t *document)
{
    uint64_t token = json_integer_at(document, "token");
    struct agent *agent = map_get(&roster->agents_by_token, token), *namesake;
    int64_t seen_ns = json_integer_at(document, "seen_ns");

    if (!agent && (namesake = roster_agent(roster, name)))
        roster_remove_agent(namesake);
    if (!document || (agent && (seen_ns < agent->seen_ns ||
                                (seen_ns == agent->seen_ns && (agent->poll || agent->is_unsaved)))))
        return;
    agent = agent ?: roster_add_agent(roster, document);
    replace(&agent->report, document, "report");
    agent->seen_ns = seen_ns;
    agent->is_connected =
        roster->fleet->server->cluster && json_is_true(json_object_get(document, "connected"));
    agent->is_unsaved = false;
}

static void adopt_order(struct roster *roster, const char *id, const json_t *document)
{
    struct order *order = roster_order(roster, id);

    if (!document) {
        if (order)
            roster_remove_order(roster, order);
        return;
    }
    bool is_news = !order || !json_equal(order->terms, json_object_get(document, "terms"));

    order = order ?: roster_place_order(roster, document);
    replace(&order->terms, document, "terms");
    replace(&order->progress, document, "progress");
    replace(&order->snapshots, document, "snapshots");
    json_object_update(order->progress, order->unsaved_progress);
    if (json_object_size(order->unsaved_progress))
        order_end_if_done(order);
    if (is_news)
        roster_tell_agents(roster, order);
}

static void adopt(void *context, const struct fleet_entry *entry)
{
    struct fleet *fleet = context;

    (strcmp(entry->kind, "agent") == 0 ? adopt_agent : adopt_order)(
        fleet_roster(fleet, entry->project), entry->name, entry->document);
    fleet->revision = entry->revision;
}

void fleet_read_changes(struct fleet *fleet)
{
    catalog_visit_fleet_entries(fleet->server->store->catalog, fleet->revision, adopt, fleet);
}

/* Takes the document. */
static void save(struct roster *roster, const char *kind, const char *name, json_t *document)
{
    catalog_set_fleet_entry(roster->fleet->server->store->catalog, roster->project.name, kind, name,
                            document);
    json_decref(document);
}

static void save_orders(struct roster *roster)
{
    size_t ended = roster->orders.count - roster_count_active_orders(roster);

    for (size_t i = 0; i < roster->orders.count;) {
        struct order *order = roster->orders.items[i];
        const char *id = json_string_at(order->terms, "id");

        if (ended > ENDED_ORDERS_KEPT && !order_is_active(order)) {
            save(roster, "order", id, nullptr);
            roster_remove_order(roster, order);
            ended--;
            continue;
        }
        if (order->is_unsaved)
            save(roster, "order", id, order_document(order));
        i++;
    }
}

static void note_saved(struct roster *roster)
{
    array_each (agent, &roster->agents)
        (*agent)->is_unsaved = false;
    array_each (order, &roster->orders) {
        (*order)->is_unsaved = false;
        json_object_clear((*order)->unsaved_progress);
    }
}

void fleet_save(struct fleet *fleet)
{
    struct catalog *catalog = fleet->server->store->catalog;
    struct error err;

    catalog_begin(catalog, TO_WRITE);
    if (fleet->server->cluster)
        fleet_read_changes(fleet);
    array_each (roster, &fleet->rosters) {
        save_orders(*roster);
        array_each (agent, &(*roster)->agents)
            if ((*agent)->is_unsaved)
                save(*roster, "agent", (*agent)->name, agent_document(*agent));
    }
    if (catalog_end(catalog, &err)) {
        log_error("saving the fleet's state", &err);
        fleet_save_soon(fleet);
        return;
    }
    array_each (roster, &fleet->rosters)
        note_saved(*roster);
}

void fleet_save_soon(struct fleet *fleet)
{
    if (!evtimer_pending(fleet->save_timer, nullptr))
        timer_start(fleet->save_timer, fleet->server->cluster ? CLUSTER_SAVE_MS : SAVE_MS);
}

int fleet_catch_up(struct fleet *fleet, struct error *err)
{
    struct catalog *catalog = fleet->server->store->catalog;

    catalog_begin(catalog, TO_READ);
    fleet_read_changes(fleet);
    return catalog_end(catalog, err);
}

static int keep_turn(struct fleet *fleet, bool is_kept, struct error *err)
{
    struct catalog *catalog = fleet->server->store->catalog;

    catalog_begin(catalog, TO_READ);
    catalog_keep_turn(catalog, is_kept);
    return catalog_end(catalog, err);
}

int fleet_begin_change(struct fleet *fleet, struct error *err)
{
    if (keep_turn(fleet, true, err) == 0 && fleet_catch_up(fleet, err) == 0)
        return 0;
    keep_turn(fleet, false, &(struct error){});
    return -1;
}

/* If that fails, the connection is gone, and the turn with it. */
void fleet_end_change(struct fleet *fleet)
{
    fleet_save(fleet);
    keep_turn(fleet, false, &(struct error){});
}
