/* Objects that the catalog has no use for. Readers of an older snapshot may, so they wait a while.
 */
#include "store/cluster/parts.h"

#include "store/transfers.h"

enum { REMOVALS_PER_JOB = 1000, NAMES_PER_CHECK = 1000 };

#define NOW_NS "(extract(epoch FROM clock_timestamp()) * 1e9)::bigint"

void catalog_add_garbage(struct catalog *catalog, const char *name)
{
    database_run(catalog->database,
                 "INSERT INTO garbage VALUES (?, pg_current_xact_id()::text::bigint, " NOW_NS
                 ") ON CONFLICT DO NOTHING",
                 "s", name);
}

int cluster_collect_garbage(struct store *store, uint64_t tag, int64_t grace_ns, struct error *err)
{
    struct catalog *catalog = store->catalog;
    size_t index;
    json_t *name;

    catalog_begin(catalog, TO_WRITE_OWN);
    json_t *names = database_list(catalog->database,
                                  "SELECT name FROM garbage WHERE since <= " NOW_NS " - ?"
                                  " AND horizon < (SELECT min(horizon) FROM servers) LIMIT ?",
                                  "ii", grace_ns, (int64_t)REMOVALS_PER_JOB);
    bool has_work = json_array_size(names) && catalog_claim_duty(catalog, tag, DUTY_COLLECTION);
    int status = catalog_end(catalog, err);

    if (!status && has_work && !(status = transfers_remove(&store->storage, names, err))) {
        catalog_begin(catalog, TO_WRITE_OWN);
        json_array_foreach (names, index, name)
            database_run(catalog->database, "DELETE FROM garbage WHERE name = ?", "s",
                         json_string_value(name));
        status = catalog_end(catalog, err) ?: json_array_size(names) == REMOVALS_PER_JOB;
    }
    json_decref(names);
    return status;
}

struct search {
    struct catalog *catalog;
    json_t *objects; /* [{"name", "tag"}] */
    int status;
    struct error *err;
};

/*
 * An object is yet to be recorded if its job has a claim, or if it is a living server's next
 * commit. All this is asked in one statement, so of one moment, and after the object was seen.
 */
static void check_objects(struct search *search)
{
    struct catalog *catalog = search->catalog;
    size_t index;
    json_t *name;

    catalog_begin(catalog, TO_WRITE_OWN);
    json_t *orphans = database_list(
        catalog->database,
        "SELECT name FROM json_to_recordset(?::json) AS object (name text, tag bigint)"
        " WHERE NOT EXISTS (SELECT 1 FROM files WHERE files.name = object.name)"
        " AND NOT EXISTS (SELECT 1 FROM segments WHERE id = tag)"
        " AND tag NOT IN (SELECT tag FROM claims) AND NOT EXISTS (SELECT 1 FROM servers"
        "  WHERE id = " WRITER_OF("tag") " AND last_segment < tag)",
        "j", search->objects);

    json_array_foreach (orphans, index, name)
        catalog_add_garbage(catalog, json_string_value(name));
    search->status = catalog_end(catalog, search->err);
    json_decref(orphans);
    json_array_clear(search->objects);
}

/* What does not have a name of our making is left alone. */
static void note_object(void *context, const char *name)
{
    struct search *search = context;
    bool is_table = strncmp(name, TABLES_FOLDER, strlen(TABLES_FOLDER)) == 0;
    char *end;
    uint64_t tag = strtoull(basename(name), &end, is_table ? 16 : 10);

    if (search->status || (is_table ? end != basename(name) + 16 || *end != '-'
                                    : strcmp(segment_name(tag).text, name) != 0))
        return;
    json_array_append_new(search->objects,
                          json_pack("{ss sI}", "name", name, "tag", (json_int_t)tag));
    if (json_array_size(search->objects) == NAMES_PER_CHECK)
        check_objects(search);
}

int cluster_find_orphans(struct store *store, struct error *err)
{
    struct search search = {store->catalog, json_array(), .err = err};
    bool failed = storage_list(&store->storage, JOURNAL_FOLDER, note_object, &search, err) ||
                  storage_list(&store->storage, TABLES_FOLDER, note_object, &search, err);

    if (!failed && !search.status)
        check_objects(&search);
    json_decref(search.objects);
    return failed ? -1 : search.status;
}
