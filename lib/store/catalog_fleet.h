/* The catalog's record of agents and orders: a document for each. */
#pragma once

#include "store/catalog.h"

/* Adds or replaces one, or if the document is NULL, removes it. */
void catalog_set_fleet_entry(struct catalog *, const char *project, const char *kind,
                             const char *name, json_t *document);

struct fleet_entry {
    const char *project, *kind, *name;
    json_t *document; /* NULL if it has been removed */
    int64_t revision;
};

/* Visits the entries of every project that were set after a revision, in that order. */
void catalog_visit_fleet_entries(struct catalog *, int64_t revision,
                                 void (*visit)(void *context, const struct fleet_entry *),
                                 void *context);
