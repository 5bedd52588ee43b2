/* Keeps the store within max-age and max-size, by deleting the oldest data that is not pinned. */
#pragma once

#include "server/server.h"

struct retention *retention_new(struct server *);
void retention_free(struct retention *);
