/* An agent's identity: the token of its own that it gets for the one that enrols it. */
#include "client/agent/agent.h"

#include <unistd.h>

#include "base/file.h"
#include "base/state_files.h"
#include "proto/order.h"

enum { ENROLMENT_TIMEOUT_MS = 30000 };

struct identity_files {
    char *token, *identity;
};

static struct identity_files name_files(const struct agent *agent)
{
    return (struct identity_files){string_format("%s/token", agent->directory),
                                   string_format("%s/identity.json", agent->directory)};
}

static void free_names(struct identity_files files)
{
    free(files.token);
    free(files.identity);
}

static json_t *ask_for_token(struct agent *agent, struct api *api, const char *name,
                             struct error *err)
{
    for (struct backoff backoff = {};;) {
        json_t *answer = agent_call(agent, api, "/v1/fleet/agents", json_pack("{ss}", "name", name),
                                    ENROLMENT_TIMEOUT_MS, err);

        if (answer || !error_may_pass(err) || !agent_back_off(agent, &backoff, err))
            return answer;
    }
}

/* The token is written last: with it, the agent counts as enrolled. */
static int enrol(struct agent *agent, struct identity_files files, struct error *err)
{
    char hostname[HOST_NAME_MAX + 1] = "";
    const char *name = argument(&agent->settings.arguments, "name") ?: hostname;
    struct api api = {};
    json_t *answer = nullptr, *identity = nullptr;

    gethostname(hostname, sizeof hostname - 1);
    bool failed =
        agent_name_check(name, err) || remote_find(&api.remote, &agent->settings.arguments, err) ||
        !(answer = ask_for_token(agent, &api, name, err)) ||
        json_save(files.identity,
                  identity = json_pack("{ss ss}", "name", name, "url", api.remote.url), err) ||
        file_replace(files.token, span_of_string(json_string_at(answer, "token") ?: ""), err);

    json_decref(answer);
    json_decref(identity);
    api_close(&api);
    return failed ? fail_within(err, "enrolling") : 0;
}

/* The server may move, and so a URL that is given counts for more than the one that was saved. */
static int assume(struct agent *agent, const json_t *identity, const char *token_path,
                  struct error *err)
{
    const char *wanted = argument(&agent->settings.arguments, "name");
    struct option_list own = {};

    agent->name = string_copy(json_string_at(identity, "name") ?: "");
    if (wanted && strcmp(wanted, agent->name) != 0)
        return fail(err, E_CONFLICT, "%s is that of the agent %s; delete %s to enrol as %s",
                    agent->directory, agent->name, token_path, wanted);
    const char *url = argument(&agent->settings.arguments, "url") ?: getenv("TRACEWELL_URL");

    option_list_add(&own, "url", url && *url ? url : json_string_at(identity, "url"));
    option_list_add(&own, "token-file", token_path);
    int status = remote_find(&agent->api.remote, &own.arguments, err);

    option_list_clear(&own);
    return status;
}

int agent_identify(struct agent *agent, struct error *err)
{
    struct identity_files files = name_files(agent);
    json_t *identity = nullptr;
    bool failed = (access(files.token, F_OK) && enrol(agent, files, err)) ||
                  !(identity = json_load_object(files.identity, err)) ||
                  assume(agent, identity, files.token, err);

    json_decref(identity);
    free_names(files);
    return failed ? -1 : 0;
}

void agent_forget_identity(struct agent *agent)
{
    struct identity_files files = name_files(agent);

    unlink(files.token);
    free_names(files);
}
