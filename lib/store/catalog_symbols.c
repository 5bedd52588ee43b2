/* The catalog's record of symbols, and of which traces were decoded with how many of them. */
#include "store/catalog_parts.h"

json_t *catalog_find_symbols(struct catalog *catalog, const char *key)
{
    return database_list(catalog->database,
                         "SELECT id FROM traces WHERE" IN_PROJECT "AND symbols = ?2 AND closed = 1",
                         "ss", catalog->project, key);
}

void catalog_add_symbol_uses(struct catalog *catalog, uint64_t trace, json_t *uses)
{
    const char *key;
    json_t *count;

    json_object_foreach (uses, key, count)
        database_run(catalog->database,
                     "INSERT INTO symbol_uses VALUES (?, ?, ?) ON CONFLICT DO NOTHING", "sii", key,
                     trace, (int64_t)json_integer_value(count));
}

void catalog_apply_new_symbols(struct catalog *catalog, uint64_t id)
{
    json_t *stale = database_list(
        catalog->database,
        "SELECT DISTINCT trace FROM symbol_uses AS use JOIN traces AS needy ON needy.id = trace"
        " WHERE (trace = ?1 OR use.symbols = (SELECT symbols FROM traces WHERE id = ?1))"
        " AND found < (SELECT count(*) FROM traces"
        "  WHERE symbols = use.symbols AND project = needy.project AND closed = 1)",
        "i", id);
    size_t index;
    json_t *trace;

    json_array_foreach (stale, index, trace)
        catalog_drop_parts(catalog, json_integer_value(trace));
    json_decref(stale);
}
