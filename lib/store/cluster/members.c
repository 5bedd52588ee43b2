#include "store/cluster/parts.h"

/* The first key of the advisory lock that shows a server to be alive. The second is its number. */
#define LIFE_LOCK "2"

#define LIVING                                                                                     \
    "(SELECT objid::bigint FROM pg_locks WHERE locktype = 'advisory' AND classid = " LIFE_LOCK     \
    " AND objsubid = 2 AND granted"                                                                \
    " AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))"

#define HORIZON "pg_snapshot_xmin(pg_current_snapshot())::text::bigint"

int64_t catalog_join(struct catalog *catalog, const char *name)
{
    struct database *database = catalog->database;
    int64_t server = database_run(
        database, "INSERT INTO servers (name, horizon) VALUES (?, 0) RETURNING id", "s", name);

    database_run(database, "SELECT pg_advisory_lock(" LIFE_LOCK ", ?::integer)", "i", server);
    database_run(database, "SET idle_session_timeout = '15s'", "");
    return server;
}

void catalog_act_for(struct catalog *catalog, int64_t server)
{
    catalog->server = server;
}

struct pulse catalog_take_pulse(struct catalog *catalog)
{
    struct statement *row = database_query(
        catalog->database,
        "SELECT count(*) FILTER (WHERE is_alive), count(*) FILTER (WHERE NOT is_alive),"
        " bool_or(is_alive AND id = ?), (SELECT count(*) FROM tokens WHERE revoked != 0),"
        " EXISTS (SELECT 1 FROM garbage), " HORIZON " FROM (SELECT id, id IN " LIVING
        " AS is_alive FROM servers) AS members",
        "i", catalog->server);
    struct pulse pulse = {};

    while (database_step(catalog->database, row))
        pulse =
            (struct pulse){column_integer(row, 0), column_integer(row, 1), column_integer(row, 2),
                           column_integer(row, 3), column_integer(row, 4), column_integer(row, 5)};
    return pulse;
}

json_t *catalog_strike_off_dead(struct catalog *catalog)
{
    struct database *database = catalog->database;
    json_t *names = json_array();
    struct statement *row = database_query(
        database, "DELETE FROM servers WHERE id NOT IN " LIVING " RETURNING id, name", "");

    while (database_step(database, row)) {
        json_array_append_new(names, json_string(column_string(row, 1)));
        database_run(database, "DELETE FROM claims WHERE server = ?", "i", column_integer(row, 0));
        catalog_drop_connections(catalog, column_integer(row, 0));
    }
    return names;
}

void catalog_set_horizon(struct catalog *catalog, int64_t horizon)
{
    database_run(catalog->database, "UPDATE servers SET horizon = ? WHERE id = ?", "ii", horizon,
                 catalog->server);
}

int64_t catalog_stamp_of_trace(struct catalog *catalog, uint64_t id)
{
    return database_run(catalog->database, "SELECT xmin::text::bigint FROM traces WHERE id = ?",
                        "i", id);
}

void catalog_hold_trace(struct catalog *catalog, uint64_t id)
{
    database_run(catalog->database, "UPDATE traces SET holder = ? WHERE id = ?", "ii",
                 catalog->server, id);
}

void catalog_keep_turn(struct catalog *catalog, bool is_kept)
{
    database_run(catalog->database,
                 is_kept ? "SELECT pg_advisory_lock(" WRITERS_LOCK ")"
                         : "SELECT pg_advisory_unlock(" WRITERS_LOCK ")",
                 "");
}

/* They are taken in order, so that two servers do not wait for each other. */
json_t *catalog_claim(struct catalog *catalog, uint64_t tag, const char *kind,
                      const json_t *subjects)
{
    return database_list(catalog->database,
                         "INSERT INTO claims SELECT ?1, subject, id, ?2"
                         " FROM servers, unnest(" INTEGERS(
                             "?3") ") AS subject WHERE id = ?4"
                                   " ORDER BY subject ON CONFLICT DO NOTHING RETURNING subject",
                         "siji", kind, tag, subjects, catalog->server);
}

bool catalog_claim_duty(struct catalog *catalog, uint64_t tag, enum duty duty)
{
    json_t *wanted = json_pack("[i]", duty);
    json_t *granted = catalog_claim(catalog, tag, CLAIM_DUTY, wanted);
    bool is_granted = json_array_size(granted);

    json_decref(wanted);
    json_decref(granted);
    return is_granted;
}

int catalog_redeem_claims(struct catalog *catalog, uint64_t tag, struct error *err)
{
    if (database_run(catalog->database, "DELETE FROM claims WHERE tag = ? RETURNING 1", "i", tag))
        return 0;
    return catalog_end(catalog, err)
               ?: fail(err, E_IO, "the server lost touch with the catalog during the job");
}

void catalog_release_claims(struct catalog *catalog, const json_t *kept_tags)
{
    database_run(catalog->database,
                 "DELETE FROM claims WHERE server = ?1 AND tag != ALL (" INTEGERS("?2") ")", "ij",
                 catalog->server, kept_tags);
}

bool catalog_get_secret(struct catalog *catalog, const char *name, struct buffer *content)
{
    struct statement *row =
        database_query(catalog->database, "SELECT content FROM secrets WHERE name = ?", "s", name);
    bool found = false;

    for (; database_step(catalog->database, row); found = true)
        put_span(content, column_span(row, 0));
    return found;
}

void catalog_offer_secret(struct catalog *catalog, const char *name, struct span content)
{
    database_run(catalog->database, "INSERT INTO secrets VALUES (?, ?) ON CONFLICT DO NOTHING",
                 "sb", name, content);
}
