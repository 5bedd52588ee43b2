/* The catalog's record of traces. */
#include "store/catalog_parts.h"

#include "base/clock.h"

static const char *const state_names[] = {
    [TRACE_LIVE] = "live",       [TRACE_INTERRUPTED] = "interrupted", [TRACE_INDEXING] = "indexing",
    [TRACE_READY] = "ready",     [TRACE_FAILED] = "failed",           [TRACE_UNLISTED] = "unlisted",
    [TRACE_DELETED] = "deleted",
};

void trace_clear(struct trace *trace)
{
    json_decref(trace->description);
    json_decref(trace->summary);
    json_decref(trace->error);
    *trace = (struct trace){};
}

void traces_clear(struct traces *traces)
{
    array_each (trace, traces)
        trace_clear(trace);
    free(traces->items);
    *traces = (struct traces){};
}

const char *trace_state_name(enum trace_state state)
{
    return state_names[state];
}

#define SELECT_TRACES                                                                              \
    "SELECT id, sequence, state, closed, pinned, generation, description, summary, error, "        \
    "kept_from, holder"                                                                            \
    " FROM traces WHERE" IN_PROJECT "AND state NOT IN ('unlisted', 'deleted')"

static struct trace read_trace(struct statement *row)
{
    enum trace_state state = TRACE_LIVE;

    while (state < TRACE_DELETED && strcmp(state_names[state], column_string(row, 2)) != 0)
        state++;
    return (struct trace){
        .id = column_integer(row, 0),
        .sequence = column_integer(row, 1),
        .state = state,
        .is_closed = column_integer(row, 3),
        .is_pinned = column_integer(row, 4),
        .has_expired = !column_is_null(row, 9),
        .kept_from_ts = column_integer(row, 9),
        .generation = column_integer(row, 5),
        .description = column_json(row, 6),
        .summary = column_json(row, 7),
        .error = column_json(row, 8),
        .holder = column_integer(row, 10),
    };
}

bool catalog_get_trace(struct catalog *catalog, uint64_t id, struct trace *trace)
{
    struct statement *row =
        database_query(catalog->database, SELECT_TRACES " AND id = ?2", "si", catalog->project, id);

    *trace = (struct trace){};
    while (database_step(catalog->database, row))
        *trace = read_trace(row);
    return trace->id;
}

/* How a string stands in a stored document; or NULL if JSON may escape it. The caller frees it. */
static char *as_stored(const char *word)
{
    for (const char *c = word; *c; c++)
        if (*c < ' ' || *c == '"' || *c == '\\')
            return nullptr;
    return string_format("\"%s\"", word);
}

/* In the description or the summary. */
static bool mentions(struct statement *row, const char *text)
{
    return strstr(column_string(row, 6) ?: "", text) || strstr(column_string(row, 7) ?: "", text);
}

void catalog_list_traces(struct catalog *catalog, struct trace_search *search,
                         struct traces *traces)
{
    struct statement *row = database_query(
        catalog->database,
        SELECT_TRACES " AND symbols IS NULL AND sequence < ?2 ORDER BY sequence DESC LIMIT ?3",
        "sii", catalog->project, search->before_sequence, search->most_rows);
    char *text = search->word ? as_stored(search->word) : nullptr;
    int64_t rows = 0;

    for (; database_step(catalog->database, row); rows++) {
        search->before_sequence = column_integer(row, 1);
        if (!text || mentions(row, text))
            *array_push(traces) = read_trace(row);
    }
    search->has_ended = rows < search->most_rows;
    free(text);
}

uint64_t catalog_find_key(struct catalog *catalog, const char *owner, const char *key)
{
    return database_run(catalog->database,
                        "SELECT id FROM traces WHERE" IN_PROJECT
                        "AND owner = ?2 AND key = ?3 AND state != 'failed'",
                        "sss", catalog->project, owner, key);
}

struct project catalog_project_of_trace(struct catalog *catalog, uint64_t id)
{
    struct statement *row =
        database_query(catalog->database,
                       "SELECT project FROM traces WHERE id = ? AND state != 'deleted'", "i", id);
    struct project project = {""};

    while (database_step(catalog->database, row))
        column_copy(row, 0, project.name);
    return project;
}

json_t *catalog_list_ids(struct catalog *catalog)
{
    return database_list(catalog->database,
                         "SELECT id FROM traces WHERE" IN_PROJECT
                         "AND state NOT IN ('unlisted', 'deleted') ORDER BY sequence",
                         "s", catalog->project);
}

json_t *catalog_list_unindexed(struct catalog *catalog, bool only_dropped)
{
    return database_list(catalog->database,
                         "SELECT id FROM traces WHERE" IN_PROJECT
                         "AND state IN ('live', 'interrupted', 'indexing') AND symbols IS NULL"
                         " AND (?2 = 0 OR generation > 0 AND summary IS NULL) ORDER BY sequence",
                         "si", catalog->project, (int64_t)only_dropped);
}

/* A trace whose description is lost goes to a project of its own, where nobody sees it unasked. */
void catalog_add_trace(struct catalog *catalog, uint64_t id, json_t *description)
{
    bool is_unlisted = json_is_true(json_object_get(description, "unlisted"));

    database_run(
        catalog->database,
        "INSERT INTO traces (id, project, owner, key, symbols, state, description, pinned, active,"
        " holder, likeness) VALUES (?, coalesce(?, 'lost-and-found'), ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        " ON CONFLICT DO NOTHING",
        "isssssjiiii", id, json_string_at(description, "project"),
        json_string_at(description, "owner"), json_string_at(description, "key"),
        json_string_at(description, "symbols"),
        state_names[is_unlisted ? TRACE_UNLISTED : TRACE_INTERRUPTED], description,
        (int64_t)json_is_true(json_object_get(description, "pinned")),
        json_integer_at(description, "created_ns"), catalog->server, likeness_of(description));
}

static void note_activity(struct catalog *catalog, uint64_t id)
{
    database_run(catalog->database, "UPDATE traces SET active = ? WHERE id = ?", "ii",
                 clock_now_ns(CLOCK_REALTIME), id);
}

bool catalog_close_trace(struct catalog *catalog, uint64_t id, const json_t *closing)
{
    uint64_t twin = catalog_choose_twin(catalog, id, closing);

    database_run(catalog->database,
                 "UPDATE traces SET closed = 1, digest = ?1, twin = nullif(?2, 0), state = CASE"
                 " WHEN ?2 != 0 THEN 'unlisted' WHEN symbols IS NOT NULL THEN 'ready'"
                 " WHEN state = 'failed' THEN state ELSE 'indexing' END"
                 " WHERE id = ?3 AND closed = 0 AND state != 'deleted'",
                 "sii", json_string_at(closing, "digest"), twin, id);
    note_activity(catalog, twin);
    catalog_apply_new_symbols(catalog, id);
    return twin;
}

void catalog_set_connected(struct catalog *catalog, uint64_t id, bool is_connected)
{
    database_run(catalog->database,
                 "UPDATE traces SET state = ? WHERE id = ? AND holder = ?"
                 " AND state IN ('live', 'interrupted')",
                 "sii", state_names[is_connected ? TRACE_LIVE : TRACE_INTERRUPTED], id,
                 catalog->server);
    note_activity(catalog, id);
}

void catalog_edit_trace(struct catalog *catalog, const struct trace *trace)
{
    database_run(catalog->database,
                 "UPDATE traces SET description = ?, likeness = ?, pinned = ? WHERE id = ?", "jiii",
                 trace->description, likeness_of(trace->description), (int64_t)trace->is_pinned,
                 trace->id);
}

void catalog_fail_trace(struct catalog *catalog, uint64_t id, const struct error *err)
{
    json_t *error = json_from_error(err);

    database_run(
        catalog->database,
        "UPDATE traces SET state = 'failed', error = ? WHERE id = ? AND state != 'deleted'", "ji",
        error, id);
    catalog_drop_parts(catalog, id);
    json_decref(error);
}

/* The row stays, emptied, so that neither a sender nor the journal can bring the trace back. */
void catalog_delete_trace(struct catalog *catalog, uint64_t id)
{
    database_run(catalog->database,
                 "INSERT INTO traces (id, project, state) VALUES (?, '', 'deleted')"
                 " ON CONFLICT (id) DO UPDATE SET state = 'deleted', owner = NULL, key = NULL,"
                 " symbols = NULL, digest = NULL, description = NULL, error = NULL, origin = NULL",
                 "i", id);
    database_run(catalog->database, "DELETE FROM marks WHERE trace = ?", "i", id);
    catalog_drop_extents(catalog, id);
    catalog_drop_parts(catalog, id);
}

void catalog_drop_connections(struct catalog *catalog, int64_t server)
{
    json_t *unlisted =
        database_list(catalog->database,
                      "SELECT id FROM traces WHERE state = 'unlisted' AND holder = ?", "i", server);

    for (size_t i = 0; i < json_array_size(unlisted); i++)
        catalog_delete_trace(catalog, json_integer_value(json_array_get(unlisted, i)));
    json_decref(unlisted);
    database_run(catalog->database,
                 "UPDATE traces SET state = 'interrupted', active = ? WHERE state = 'live'"
                 " AND holder = ?",
                 "ii", clock_now_ns(CLOCK_REALTIME), server);
}
