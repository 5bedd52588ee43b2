/* The server's end of the frame protocol. */
#pragma once

#include <event2/bufferevent.h>

#include "server/server.h"

/* Takes a socket on which the upgrade has been answered. */
void downlink_open(struct server *, const struct grant *, struct bufferevent *);

void downlink_close_all(struct server *);
