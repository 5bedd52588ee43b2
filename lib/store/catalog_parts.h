/* What the catalog's files share. */
#pragma once

#include "store/catalog.h"
#include "store/database.h"

struct catalog {
    struct database *database;
};

/* Forgets a trace's events. The files that held them are then stale, and get rewritten. */
void catalog_drop_parts(struct catalog *, uint64_t trace);
