/* The agent's main loop: a long poll that takes its health up and brings its orders down. */
#include "client/agent/duties.h"

#include <sys/eventfd.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/state_files.h"
#include "client/output/display.h"
#include "client/uplink/leftovers.h"

enum { HEARTBEAT_MS = 5000, ANSWER_TIMEOUT_MS = 10000, FIRST_ANSWER_TIMEOUT_MS = 2000 };

/* The first one includes the handshake, and so measures the clock badly. */
enum { OPENING_HEARTBEATS = 3 };

enum { RATE_LEAST_MS = 1000 };

struct meter {
    uint64_t total;
    int64_t read_ms, per_s;
};

struct pulse {
    struct agent *agent;
    char *orders_path;
    json_t *orders; /* the latest, which are also saved */
    struct meter events, bytes;
};

static json_int_t read_meter(struct meter *meter, uint64_t total)
{
    int64_t elapsed_ms = clock_steady_ms() - meter->read_ms;

    if (elapsed_ms >= RATE_LEAST_MS)
        *meter = (struct meter){total, meter->read_ms + elapsed_ms,
                                (int64_t)(total - meter->total) * 1000 / elapsed_ms};
    return meter->per_s;
}

static json_t *describe_health(struct pulse *pulse)
{
    struct agent *agent = pulse->agent;
    struct server_clock clock = agent_clock(agent);
    int64_t error_ns = server_clock_error_ns(&clock, clock_now_ns(CLOCK_MONOTONIC));
    struct utsname machine;

    uname(&machine);
    return json_pack("{sO so so ss si sI sI sI sI sI so? so?}", "labels", agent->labels, "kernel",
                     json_text(span_of_string(machine.release)), "arch",
                     json_text(span_of_string(machine.machine)), "version", TRACEWELL_VERSION,
                     "cpus", (int)sysconf(_SC_NPROCESSORS_ONLN), "lag_ns",
                     (json_int_t)duties_lag_ns(agent), "spool_bytes",
                     (json_int_t)spool_size(agent->egress.spool), "spool_max_bytes",
                     (json_int_t)agent->egress.spool_max_bytes, "events_per_s",
                     read_meter(&pulse->events, agent->events), "bytes_per_s",
                     read_meter(&pulse->bytes, agent->egress.sent_bytes), "clock_offset_ns",
                     clock.is_measured ? json_integer(server_clock_lead_ns(&clock)) : nullptr,
                     "clock_error_ns", clock.is_measured ? json_integer(error_ns) : nullptr);
}

static json_t *ids_of(const json_t *orders)
{
    json_t *ids = json_array(), *order;
    size_t index;

    json_array_foreach (orders, index, order)
        json_array_append(ids, json_object_get(order, "id"));
    return ids;
}

/* They are saved so that a machine which starts while the server is away still records. */
static void take_orders(struct pulse *pulse, json_t *answer)
{
    json_t *document = json_pack("{sO?}", "orders", json_object_get(answer, "orders"));
    struct error err;

    if (!json_equal(pulse->orders, json_object_get(document, "orders")) &&
        json_save(pulse->orders_path, document, &err))
        notice("warning: the orders are not saved: %s", err.message);
    json_decref(pulse->orders);
    pulse->orders = json_incref(json_object_get(document, "orders"));
    json_decref(document);
}

static int beat(struct pulse *pulse, int wait_ms, int timeout_ms, struct error *err)
{
    struct agent *agent = pulse->agent;
    json_t *progress = duties_progress(agent);
    json_t *body = json_pack("{so sO so si}", "health", describe_health(pulse), "progress",
                             progress, "known", ids_of(pulse->orders), "wait_ms", wait_ms);
    int64_t sent_ns = clock_now_ns(CLOCK_MONOTONIC);
    json_t *answer =
        agent_call(agent, &agent->api, "/v1/fleet/heartbeat", body, wait_ms + timeout_ms, err);
    struct round_trip trip = {sent_ns, json_integer_at(answer, "received_ns"),
                              json_integer_at(answer, "sent_ns"), clock_now_ns(CLOCK_MONOTONIC)};

    if (answer) {
        pthread_mutex_lock(&agent->clock_lock);
        server_clock_measure(&agent->clock, trip);
        pthread_mutex_unlock(&agent->clock_lock);
        agent->egress.clock_offset_ns = server_clock_lead_ns(&agent->clock);
        take_orders(pulse, answer);
        duties_retire(agent, pulse->orders, progress);
    }
    json_decref(progress);
    json_decref(answer);
    return answer ? 0 : -1;
}

/* A wrong certificate gives the same code, and says nothing of the token. */
static bool is_disowned(const struct agent *agent, const struct error *err)
{
    long status = 0;

    curl_easy_getinfo(agent->api.curl, CURLINFO_RESPONSE_CODE, &status);
    return err->code == E_UNAUTHORIZED && status == 401;
}

static int keep_beating(struct pulse *pulse, struct error *err)
{
    struct agent *agent = pulse->agent;
    struct backoff backoff = {};

    while (!egress_is_quitting(&agent->egress, 0)) {
        duties_follow(agent, pulse->orders);
        if (beat(pulse, backoff.failures ? 0 : duties_quiet_ms(agent, HEARTBEAT_MS),
                 ANSWER_TIMEOUT_MS, err) == 0) {
            backoff_succeed(&backoff);
        } else if (is_disowned(agent, err)) {
            agent_forget_identity(agent);
            return fail_within(err, "the server has disowned this agent, which must enrol again");
        } else {
            agent_back_off(agent, &backoff, err);
        }
    }
    return 0;
}

static void start_up(struct pulse *pulse)
{
    struct error ignored; /* the next heartbeat will tell */
    json_t *saved = json_load_object(pulse->orders_path, &ignored);

    pulse->orders = json_incref(json_object_get(saved, "orders"));
    for (int i = 0;
         i < OPENING_HEARTBEATS && beat(pulse, 0, FIRST_ANSWER_TIMEOUT_MS, &ignored) == 0;)
        i++;
    duties_resume(pulse->agent, json_object_get(saved, "orders"), pulse->orders);
    json_decref(saved);
}

int agent_serve(struct agent *agent, struct error *err)
{
    struct pulse pulse = {agent, string_format("%s/orders.json", agent->directory)};
    struct porter porter = {};

    notice("agent %s of %s", agent->name, agent->api.remote.url);
    start_up(&pulse);
    int status = porter_start(&porter, &agent->egress, err) ? -1 : keep_beating(&pulse, err);

    eventfd_write(agent->egress.quit_fd, 1);
    duties_end(agent);
    porter_stop(&porter);
    json_decref(pulse.orders);
    free(pulse.orders_path);
    return status;
}
