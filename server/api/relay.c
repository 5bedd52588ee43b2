/*
 * Passes a request to a worker and its answer back. A call that has to wait for a trace to change
 * holds no worker meanwhile: it ends, and is made again with the state that it left.
 */
#include "server/api/routes.h"

#include "base/log.h"
#include "server/janitor.h"
#include "server/jobs/pool.h"

enum { FIRST_DEFERRAL_MS = 10, LONGEST_DEFERRAL_MS = 500, PATIENCE_MS = 30000 };

struct relay {
    struct watch watch; /* first, so that one converts to the other */
    struct request *request;
    struct job *job;
    json_t *resume;
    bool has_changed; /* since the last call began */
    struct event *retry;
    int64_t deferred_ms; /* in all, since the last call that ran to its end */
};

static void on_message(void *context, enum message_kind kind, struct span payload)
{
    struct relay *relay = context;
    struct exchange *exchange = relay->request->exchange;
    struct error err;

    if (kind == MESSAGE_OUTPUT) {
        exchange_write(exchange, payload);
        job_hold(relay->job, exchange_is_congested(exchange));
        return;
    }
    json_t *head = json_parse_object(payload, "a worker's answer", &err);

    if (head)
        exchange_begin(exchange, (int)json_integer_at(head, "status"),
                       json_string_at(head, "content_type"), json_object_get(head, "headers"));
    else
        exchange_fail(exchange, &err);
    json_decref(head);
}

static void call_if_due(struct relay *);

static void defer(struct relay *relay)
{
    int64_t delay_ms = MIN(FIRST_DEFERRAL_MS + relay->deferred_ms / 4, LONGEST_DEFERRAL_MS);

    relay->deferred_ms += delay_ms;
    timer_start(relay->retry, delay_ms);
}

static void fail_request(struct request *request, const json_t *result, struct error err)
{
    if (json_integer_at(result, "damaged_file"))
        error_prefix(&err, "tables are being rebuilt, so try again");
    exchange_fail(request->exchange, &err);
}

static void on_end(void *context, json_t *result, const struct error *err)
{
    struct relay *relay = context;
    struct request *request = relay->request;

    relay->job = nullptr;
    janitor_repair(request->server->janitor, result);
    if (json_is_true(json_object_get(result, "is_deferred"))) {
        defer(relay);
        return;
    }
    relay->deferred_ms = 0;
    json_decref(relay->resume);
    relay->resume = nullptr;
    if (err && (err->code == E_INTERNAL || err->code == E_IO))
        log_error(request->route->pattern, err);
    if (err)
        fail_request(request, result, *err);
    else if ((relay->resume = json_incref(json_object_get(result, "resume"))))
        call_if_due(relay);
    else
        exchange_end(request->exchange);
}

static void call_if_due(struct relay *relay)
{
    static const struct job_handler handler = {on_message, nullptr, on_end};
    struct request *request = relay->request;

    if (relay->job || !relay->has_changed || exchange_has_ended(request->exchange) ||
        (relay->resume && exchange_is_congested(request->exchange)))
        return;
    relay->has_changed = false;
    relay->job = job_start(
        request->server->pool, JOB_REQUEST,
        json_pack("{ss ss sI si sI so* sO sO* sO* sb}", "job", "call", "project",
                  request->caller.project.name, "token", (json_int_t)request->caller.token, "route",
                  (int)(request->route - routes), "trace", (json_int_t)request->trace, "name",
                  request->name ? json_text(span_of_string(request->name)) : nullptr, "parameters",
                  request->parameters, "body", request->body, "resume", relay->resume, "can_defer",
                  relay->deferred_ms < PATIENCE_MS),
        &handler, relay);
}

static void on_change(struct watch *watch)
{
    struct relay *relay = (struct relay *)watch;

    relay->has_changed = true;
    call_if_due(relay);
}

static void on_retry(int fd, short what, void *watch)
{
    on_change(watch);
}

void relay_start(struct request *request)
{
    struct relay *relay = request->relay = allocate(1, sizeof *relay);

    *relay = (struct relay){{request->trace, on_change}, request};
    relay->retry = allocated(evtimer_new(request->server->events, on_retry, relay));
    LIST_INSERT_HEAD(&request->server->watches, &relay->watch, link);
    on_change(&relay->watch);
}

void relay_on_drained(struct relay *relay)
{
    if (relay->job)
        job_hold(relay->job, false);
    else
        call_if_due(relay);
}

void relay_free(struct relay *relay)
{
    if (!relay)
        return;
    LIST_REMOVE(&relay->watch, link);
    job_cancel(relay->job);
    event_free(relay->retry);
    json_decref(relay->resume);
    free(relay);
}
