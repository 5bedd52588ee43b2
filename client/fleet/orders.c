#include "client/fleet/orders.h"

#include <stdio.h>
#include <unistd.h>

#include "client/output/display.h"
#include "proto/order.h"

/* An agent that is online answers within moments. One that is sending is waited for longer. */
enum {
    POLL_MS = 200,
    ANSWER_PATIENCE_MS = 10000,
    DELIVERY_PATIENCE_MS = 60000,
    TROUBLES_SHOWN = 10
};

json_t *fleet_call(struct api *api, const char *method, const char *collection, const char *name,
                   struct error *err)
{
    struct api_request request = api_request(method, "/v1/fleet/%s/", collection);
    char *escaped = allocated(curl_easy_escape(nullptr, name, 0));

    put_string(&request.target, escaped);
    curl_free(escaped);
    return api_call(api, request, err);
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

void put_order_progress(struct buffer *out, const json_t *order)
{
    size_t start = out->size;

    for (enum order_progress progress = 0; progress < PROGRESS_COUNT; progress++)
        if (count_agents(order, progress, progress))
            put_format(out, "%s%zu %s", out->size > start ? ", " : "",
                       count_agents(order, progress, progress), progress_name(progress));
    put_string(out, out->size > start ? "" : "no agents yet");
}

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
    struct buffer line = {};

    if (argument(api->arguments, "json")) {
        print_json(api->arguments, order);
        return;
    }
    put_plainly(&line, json_object_get(order, "traces"));
    put_string(&line, "  ");
    put_order_progress(&line, order);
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
        json_t *newer = fleet_call(api, "GET", "orders", json_string_at(order, "id") ?: "", err);

        if (newer || !error_may_pass(err)) {
            json_decref(order);
            order = newer;
        }
    }
    return order;
}

int fleet_see_through(struct api *api, json_t *order, int64_t length_ns, struct error *err)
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
