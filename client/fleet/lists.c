#include "client/fleet/lists.h"

#include "client/fleet/orders.h"
#include "client/output/display.h"
#include "client/output/grid.h"
#include "client/reports/tables.h"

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
    put_quantity(grid_cell(grid), (double)json_integer_at(agent, "spool_bytes"), "bytes");
    grid_add(grid, json_object_get(agent, "events_per_s"));
    put_quantity(grid_cell(grid), (double)json_integer_at(agent, "bytes_per_s"), "bytes");
    grid_add(grid, json_object_get(agent, "kernel"));
    put_clock(grid_cell(grid), agent);
    grid_add(grid, json_object_get(agent, "labels"));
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
    put_order_progress(grid_cell(grid), order);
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

int fleet_list_agents(struct api *api, struct error *err)
{
    return list(api,
                (struct listing){"agents",
                                 "NAME STATE SEEN LAG SPOOL EVENTS/S BYTES/S KERNEL CLOCK LABELS",
                                 10, add_agent},
                err);
}

int fleet_list_orders(struct api *api, struct error *err)
{
    return list(api,
                (struct listing){"orders", "ID KIND STATE PLACED SELECT WHAT AGENTS", 7, add_order},
                err);
}
