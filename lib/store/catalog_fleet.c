#include "store/catalog_fleet.h"

#include "store/catalog_parts.h"

void catalog_set_fleet_entry(struct catalog *catalog, const char *project, const char *kind,
                             const char *name, json_t *document)
{
    database_run(catalog->database,
                 "INSERT INTO fleet VALUES (?, ?, ?, ?, (SELECT coalesce(max(revision), 0) + 1"
                 " FROM fleet)) ON CONFLICT (project, kind, name)"
                 " DO UPDATE SET document = excluded.document, revision = excluded.revision",
                 "sssj", project, kind, name, document);
}

void catalog_visit_fleet_entries(struct catalog *catalog, int64_t revision,
                                 void (*visit)(void *context, const struct fleet_entry *),
                                 void *context)
{
    struct statement *row = database_query(catalog->database,
                                           "SELECT project, kind, name, document, revision"
                                           " FROM fleet WHERE revision > ? ORDER BY revision",
                                           "i", revision);

    while (database_step(catalog->database, row)) {
        struct fleet_entry entry = {column_string(row, 0), column_string(row, 1),
                                    column_string(row, 2), column_json(row, 3),
                                    column_integer(row, 4)};

        visit(context, &entry);
        json_decref(entry.document);
    }
}
