/* Listing the fleet's agents and orders, as a table or with --json. */
#pragma once

#include "client/remote/api.h"

int fleet_list_agents(struct api *, struct error *);
int fleet_list_orders(struct api *, struct error *);
