/* The HTTP API's routes. docs/api.md describes them. */
#pragma once

#include "server/access/access.h"
#include "server/api/call.h"
#include "server/http/http.h"
#include "server/server.h"

struct request;

/* Runs in the front process, and must be quick. It responds, or hands the exchange on. */
typedef int front_fn(struct request *, struct error *);

enum { OPEN_TO_ALL = 0 };
enum route_body { NO_BODY, JSON_BODY, STREAMED_BODY };

struct route {
    const char *method, *pattern; /* in which a component may be ID or NAME */
    unsigned scopes;              /* of which the caller needs one, or OPEN_TO_ALL */
    const char *parameters;
    front_fn *front; /* if NULL, the request goes straight to a worker */
    call_fn *worker;
    enum route_body body;
};

extern const struct route routes[];

/* A request that has been authorised and checked. It lasts as long as its exchange. */
struct request {
    struct server *server;
    struct exchange *exchange;
    const struct route *route;
    struct grant caller; /* all zeros on a route that is open to all */
    uint64_t trace;      /* the path's ID */
    char *name;          /* the path's NAME */
    json_t *parameters;  /* strings; "label" is an object of them */
    json_t *body;

    void (*on_end)(struct request *); /* for a route that answers later; or NULL */
    struct lease *lease;
    struct relay *relay;
    struct upload *upload;
};

http_route_fn route_request;

/* A catalog transaction in which only the caller's project exists. */
struct catalog *request_begin(struct request *, enum transaction);
int request_end(struct request *, struct error *);

/* Answers with a document, which it takes, minding "int64". The document is NULL for 204. */
void request_reply(struct request *, int status, json_t *);

/* Has the route's worker function answer. */
void relay_start(struct request *);
void relay_on_drained(struct relay *);
void relay_free(struct relay *);

void upload_on_body(struct upload *, struct span);
void upload_on_complete(struct upload *);
void upload_free(struct upload *);

/* Runs a route below /v1/fleet on the fleet as all of the servers know it. */
front_fn run_fleet_route_in_cluster;

front_fn report_health, report_metrics, describe_api, accept_frames, create_token, list_tokens,
    revoke_token, show_caller, list_audit, admit_to_trace;
front_fn start_upload, edit_trace, delete_trace, serve_page, take_heartbeat, list_agents,
    forget_agent, list_orders, place_order, withdraw_order, take_snapshot, enrol_agent,
    take_trigger, show_order;
