/* Uploads that repeat an earlier one, their twin. */
#include "store/catalog_parts.h"

/* No labels are the same as none given. */
static bool have_same(const json_t *a, const json_t *b, const char *key)
{
    a = json_object_get(a, key);
    b = json_object_get(b, key);
    return json_equal(a, b) || (!json_object_size(a) && !json_is_string(a) &&
                                !json_object_size(b) && !json_is_string(b));
}

/* Names count only where the sender insists on one. */
uint64_t catalog_choose_twin(struct catalog *catalog, uint64_t id, const json_t *closing)
{
    struct statement *row = database_query(
        catalog->database,
        "SELECT old.id, old.description, new.description FROM traces AS old JOIN traces AS new"
        " ON old.project = new.project AND old.owner = new.owner WHERE new.id = ? AND new.closed = "
        "0"
        " AND old.digest = ? AND old.state IN ('indexing', 'ready')",
        "is", id, json_string_at(closing, "digest"));
    uint64_t twin = 0;

    while (database_step(catalog->database, row)) {
        json_t *old = column_json(row, 1), *new = column_json(row, 2);

        if (have_same(old, new, "labels") && have_same(old, new, "host") &&
            (!json_object_get(closing, "name") || have_same(old, closing, "name")))
            twin = column_integer(row, 0);
        json_decref(old);
        json_decref(new);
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
