/* The catalog's record of agents and orders: a document for each. */
#pragma once

#include "store/catalog.h"

/* Adds or replaces one, or if the document is NULL, removes it. */
void catalog_set_fleet_entry(struct catalog *, const char *project, const char *kind,
                             const char *name, json_t *document);

/* [{"project", "document"}], of every project. The caller owns them. */
json_t *catalog_list_fleet_entries(struct catalog *, const char *kind);
