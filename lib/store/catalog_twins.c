/* Uploads that repeat an earlier one, their twin. */
#include "store/catalog_parts.h"

#include <xxhash.h>

/* No labels are the same as none given. */
int64_t likeness_of(const json_t *description)
{
    json_t *labels = json_object_get(description, "labels");
    json_t *traits = json_pack("[s?O?]", json_string_at(description, "host"),
                               json_object_size(labels) ? labels : nullptr);
    char *text = allocated(json_dumps(traits, JSON_SORT_KEYS));
    uint64_t hash = XXH3_64bits(text, strlen(text));

    free(text);
    json_decref(traits);
    return (int64_t)hash;
}

/* Names count only where the sender insists on one. */
uint64_t catalog_choose_twin(struct catalog *catalog, uint64_t id, const json_t *closing)
{
    const json_t *name = json_object_get(closing, "name");
    struct statement *row =
        database_query(catalog->database,
                       "SELECT old.id, old.description FROM traces AS new JOIN traces AS old"
                       " USING (project, owner, likeness) WHERE new.id = ? AND new.closed = 0"
                       " AND old.digest = ? AND old.state IN ('indexing', 'ready')",
                       "is", id, json_string_at(closing, "digest"));
    uint64_t twin = 0;

    while (database_step(catalog->database, row)) {
        json_t *old = column_json(row, 1);

        if (!name || json_equal(name, json_object_get(old, "name")))
            twin = column_integer(row, 0);
        json_decref(old);
    }
    return twin;
}

uint64_t catalog_find_twin(struct catalog *catalog, uint64_t id)
{
    return database_run(catalog->database, "SELECT twin FROM traces WHERE" IN_PROJECT "AND id = ?2",
                        "si", catalog->project, id);
}

/* The repeat may come from the machine that has the symbols, where the first did not. */
static void pass_on_links(struct catalog *catalog, uint64_t repeat, uint64_t twin)
{
#define LINKS_OF(trace)                                                                            \
    "(SELECT coalesce(max(end_position), 0) FROM extents WHERE trace = " trace " AND content = "   \
    "?3)"
    struct database *database = catalog->database;
    int64_t content = CONTENT_SYMBOL_LINKS;

    if (!database_run(database,
                      "SELECT 1 FROM traces WHERE id = ?2 AND state != 'deleted'"
                      " AND " LINKS_OF("?1") " > " LINKS_OF("?2"),
                      "iii", repeat, twin, content))
        return;
    database_run(database,
                 "UPDATE extents SET trace = CASE trace WHEN ?1 THEN ?2 ELSE ?1 END"
                 " WHERE trace IN (?1, ?2) AND content = ?3",
                 "iii", repeat, twin, content);
    catalog_drop_parts(catalog, twin);
}

void catalog_delete_repeats(struct catalog *catalog)
{
    json_t *ids =
        database_list(catalog->database,
                      "SELECT id FROM traces WHERE state = 'unlisted' AND twin IS NOT NULL", "");

    for (size_t i = 0; i < json_array_size(ids); i++) {
        uint64_t id = json_integer_value(json_array_get(ids, i));

        pass_on_links(catalog, id, catalog_find_twin(catalog, id));
        catalog_delete_trace(catalog, id);
    }
    json_decref(ids);
}
