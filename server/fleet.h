/* The agents that are enrolled, and what they have been asked to record. */
#pragma once

#include "server/server.h"

struct fleet *fleet_new(struct server *);
void fleet_free(struct fleet *);
