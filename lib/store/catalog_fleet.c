#include "store/catalog_fleet.h"

#include "store/catalog_parts.h"

void catalog_set_fleet_entry(struct catalog *catalog, const char *project, const char *kind,
                             const char *name, json_t *document)
{
    if (document)
        database_run(catalog->database,
                     "REPLACE INTO fleet (project, kind, name, document) VALUES (?, ?, ?, ?)",
                     "sssj", project, kind, name, document);
    else
        database_run(catalog->database,
                     "DELETE FROM fleet WHERE project = ? AND kind = ? AND name = ?", "sss",
                     project, kind, name);
}

json_t *catalog_list_fleet_entries(struct catalog *catalog, const char *kind)
{
    return database_json(catalog->database,
                         "SELECT json_group_array(json_object('project', project, 'document',"
                         " json(document))) FROM fleet WHERE kind = ?",
                         "s", kind);
}
