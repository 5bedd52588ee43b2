/* The catalog's record of tokens, and of what was done with them. */
#include "store/catalog_parts.h"

#define SELECT_GRANTS                                                                              \
    "SELECT id, project, scopes, name, host, created, expires, revoked FROM tokens "               \
    "WHERE" IN_PROJECT

void catalog_add_grant(struct catalog *catalog, const struct grant *grant, struct span hash)
{
    database_run(catalog->database, "INSERT INTO tokens VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0)",
                 "ibsissii", grant->token, hash, grant->project.name, (int64_t)grant->scopes,
                 grant->name, grant->host, grant->created_ns, grant->expires_ns);
}

static void read_grant(struct statement *row, struct grant *grant)
{
    grant->token = column_integer(row, 0);
    column_copy(row, 1, grant->project.name);
    grant->scopes = column_integer(row, 2);
    column_copy(row, 3, grant->name);
    column_copy(row, 4, grant->host);
    grant->created_ns = column_integer(row, 5);
    grant->expires_ns = column_integer(row, 6);
    grant->revoked_ns = column_integer(row, 7);
}

bool catalog_find_grant(struct catalog *catalog, struct span hash, struct grant *grant)
{
    struct statement *row = database_query(catalog->database, SELECT_GRANTS "AND hash = ?2", "sb",
                                           catalog->project, hash);

    *grant = (struct grant){};
    while (database_step(catalog->database, row))
        read_grant(row, grant);
    return grant->token;
}

void catalog_list_grants(struct catalog *catalog, bool only_revoked, struct grants *grants)
{
    struct statement *row = database_query(catalog->database,
                                           only_revoked ? SELECT_GRANTS "AND revoked != 0"
                                                        : SELECT_GRANTS "ORDER BY created",
                                           "s", catalog->project);

    while (database_step(catalog->database, row))
        read_grant(row, array_push(grants));
}

bool catalog_revoke_grant(struct catalog *catalog, uint64_t token, int64_t now_ns)
{
    return database_run(catalog->database,
                        "UPDATE tokens SET revoked = coalesce(nullif(revoked, 0), ?3)"
                        " WHERE" IN_PROJECT "AND id = ?2 RETURNING 1",
                        "sii", catalog->project, token, now_ns);
}

void catalog_add_audit_entry(struct catalog *catalog, const char *project, json_t *entry)
{
    database_run(catalog->database, "INSERT INTO audit (project, entry) VALUES (?, ?)", "sj",
                 project, entry);
}

json_t *catalog_list_audit_entries(struct catalog *catalog, int64_t before, int64_t limit)
{
    json_t *entries = json_array();
    struct statement *row = database_query(catalog->database,
                                           "SELECT sequence, entry FROM audit WHERE" IN_PROJECT
                                           "AND sequence < ?2 ORDER BY sequence DESC LIMIT ?3",
                                           "sii", catalog->project, before, limit);

    while (database_step(catalog->database, row)) {
        json_t *entry = column_json(row, 1);

        json_object_set_new(entry, "sequence", json_integer(column_integer(row, 0)));
        json_array_append_new(entries, entry);
    }
    return entries;
}
