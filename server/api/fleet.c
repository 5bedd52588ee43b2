/* /v1/fleet */
#include "server/api/routes.h"

int take_heartbeat(struct request *request, struct error *err)
{
    return fail(err, E_NOT_FOUND, "this route is not built yet");
}

int list_agents(struct request *request, struct error *err)
{
    return fail(err, E_NOT_FOUND, "this route is not built yet");
}

int forget_agent(struct request *request, struct error *err)
{
    return fail(err, E_NOT_FOUND, "this route is not built yet");
}

int list_orders(struct request *request, struct error *err)
{
    return fail(err, E_NOT_FOUND, "this route is not built yet");
}

int place_order(struct request *request, struct error *err)
{
    return fail(err, E_NOT_FOUND, "this route is not built yet");
}

int withdraw_order(struct request *request, struct error *err)
{
    return fail(err, E_NOT_FOUND, "this route is not built yet");
}

int take_snapshot(struct request *request, struct error *err)
{
    return fail(err, E_NOT_FOUND, "this route is not built yet");
}

front_fn enrol_agent;
int enrol_agent(struct request *request, struct error *err)
{
    return fail(err, E_NOT_FOUND, "this route is not built yet");
}

front_fn take_trigger;
int take_trigger(struct request *request, struct error *err)
{
    return fail(err, E_NOT_FOUND, "this route is not built yet");
}

front_fn show_order;
int show_order(struct request *request, struct error *err)
{
    return fail(err, E_NOT_FOUND, "this route is not built yet");
}
