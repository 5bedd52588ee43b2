#include "client/agent/agent.h"

#include <xxhash.h>

#include "client/agent/policy.h"
#include "proto/description.h"

#define USUAL_DIRECTORY "/var/lib/tracewell-agent"

enum { USUAL_MAX_ORDERS = 4 };

/* A trace gets the label of its order too, and any that the order has. */
enum { MAX_OWN_LABELS = 32 };

struct server_clock agent_clock(struct agent *agent)
{
    pthread_mutex_lock(&agent->clock_lock);
    struct server_clock clock = agent->clock;

    pthread_mutex_unlock(&agent->clock_lock);
    return clock;
}

static int check_quitting(void *egress, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                          curl_off_t sent)
{
    return egress_is_quitting(egress, 0);
}

json_t *agent_call(struct agent *agent, struct api *api, const char *path, json_t *body,
                   int timeout_ms, struct error *err)
{
    struct api_request request = api_request("POST", "%s", path);

    api->curl = api->curl ?: remote_handle(&api->remote);
    curl_easy_setopt(api->curl, CURLOPT_TIMEOUT_MS, (long)timeout_ms);
    curl_easy_setopt(api->curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(api->curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(api->curl, CURLOPT_XFERINFOFUNCTION, check_quitting);
    curl_easy_setopt(api->curl, CURLOPT_XFERINFODATA, &agent->egress);
    request.body = body;
    request.repeat = REPEAT_NEVER;
    json_t *answer = api_call(api, request, err);

    json_decref(body);
    return answer;
}

bool agent_back_off(struct agent *agent, struct backoff *backoff, const struct error *cause)
{
    backoff_fail(backoff, PACE_GENTLE, cause);
    if (!egress_is_quitting(&agent->egress, 0))
        backoff_complain(backoff, "trying again");
    return !egress_is_quitting(&agent->egress, backoff_wait_ms(backoff));
}

static int read_count(const struct arguments *arguments, const char *name, int64_t *count,
                      struct error *err)
{
    const char *text = argument(arguments, name);

    return text && (!parse_integer(text, count) || *count < 1)
               ? fail(err, E_INVALID, "--%s takes a positive number", name)
               : 0;
}

/* Taken as one label, "a=1,b=2" would keep the agent out of orders for a=1 without a word. */
static int add_label(struct agent *agent, const char *text, struct error *err)
{
    if (strchr(strchrnul(text, ','), '='))
        return fail(err, E_INVALID, "label \"%s\": give one KEY=VALUE at a time", text);
    return description_add_label(agent->labels, text, err);
}

static int read_settings(struct agent *agent, struct error *err)
{
    const struct arguments *arguments = &agent->settings.arguments;

    agent->directory = argument(arguments, "state") ?: USUAL_DIRECTORY;
    char *spool = string_format("%s/spool", agent->directory);

    option_list_add(&agent->settings, "spool", spool);
    free(spool);
    array_each (flag, &arguments->flags)
        if (strcmp(flag->name, "label") == 0 && add_label(agent, flag->value, err))
            return -1;
    if (json_object_size(agent->labels) > MAX_OWN_LABELS)
        return fail(err, E_INVALID, "an agent is limited to %d labels", MAX_OWN_LABELS);
    if (json_object_get(agent->labels, "order") || json_object_get(agent->labels, "incident"))
        return fail(err, E_INVALID, "the labels order and incident are the server's to give");
    return policy_check_patterns(arguments, err) ||
                   read_count(arguments, "max-orders", &agent->max_orders, err) ||
                   read_count(arguments, "buffer", &(int64_t){}, err)
               ? -1
               : 0;
}

/* Agents on one kernel, as in containers, must tell their instances from each other's. */
static void name_instances(struct agent *agent)
{
    char *directory = realpath(agent->directory, nullptr);
    char *identity = string_format("%s %s", agent->name, directory ?: agent->directory);

    agent->instance_prefix =
        string_format("tracewell-agent-%08x", XXH32(identity, strlen(identity), 0));
    free(identity);
    free(directory);
}

int agent_run(const struct arguments *arguments, int quit_fd, struct error *err)
{
    struct agent agent = {.labels = json_object(),
                          .max_orders = USUAL_MAX_ORDERS,
                          .clock_lock = PTHREAD_MUTEX_INITIALIZER};
    bool failed = option_list_load(&agent.settings, arguments, err) || read_settings(&agent, err) ||
                  egress_open(&agent.egress, &agent.api.remote, &agent.settings.arguments, err);

    agent.egress.is_patient = true;
    agent.egress.quit_fd = quit_fd;
    if (!failed && !(failed = agent_identify(&agent, err))) {
        name_instances(&agent);
        failed = agent_serve(&agent, err);
    }
    egress_close(&agent.egress);
    api_close(&agent.api);
    json_decref(agent.labels);
    free(agent.name);
    free(agent.instance_prefix);
    option_list_clear(&agent.settings);
    return failed ? -1 : 0;
}
