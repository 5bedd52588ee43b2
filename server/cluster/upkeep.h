/* Has a worker look after the bucket and the cache, every few seconds. */
#pragma once

#include "server/server.h"

struct upkeep *upkeep_new(struct server *);
void upkeep_free(struct upkeep *);

void upkeep_suspect_orphans(struct upkeep *);
