#include "server/fleet.h"

struct fleet {
    struct server *server;
};

struct fleet *fleet_new(struct server *server)
{
    struct fleet *fleet = allocate(1, sizeof *fleet);

    fleet->server = server;
    return fleet;
}

void fleet_free(struct fleet *fleet)
{
    free(fleet);
}
