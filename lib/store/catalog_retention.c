/* What takes up room, and what can go. */
#include "store/catalog_parts.h"

/* What a row of parts joined with files has of its file, which takes whole blocks. */
#define BYTES_OF_PART "(files.size + 4095) / 4096 * 4096 * parts.rows / files.rows"

#define UNPINNED_MARKS "marks JOIN traces ON traces.id = trace WHERE pinned = 0"

struct usage *usages_find(struct usages *usages, const char *project)
{
    array_each (usage, usages)
        if (strcmp(usage->project.name, project) == 0)
            return usage;
    struct usage *usage = array_push(usages);

    snprintf(usage->project.name, sizeof usage->project.name, "%s", project);
    return usage;
}

void catalog_measure(struct catalog *catalog, struct usages *usages)
{
    struct statement *row = database_query(
        catalog->database,
        "SELECT project, sum(journal_bytes), 0 FROM traces WHERE state != 'deleted' GROUP BY 1"
        " UNION ALL SELECT project, 0, sum(" BYTES_OF_PART ")"
        " FROM parts JOIN files ON files.id = file GROUP BY 1",
        "");

    while (database_step(catalog->database, row)) {
        struct usage *usage = usages_find(usages, column_string(row, 0));

        usage->journal_bytes += column_integer(row, 1);
        usage->table_bytes += column_integer(row, 2);
    }
}

json_t *catalog_count_traces(struct catalog *catalog)
{
    json_t *counts = json_array();
    struct statement *row =
        database_query(catalog->database,
                       "SELECT project, state, count(*) FROM traces WHERE symbols IS"
                       " NULL AND state NOT IN ('unlisted', 'deleted') GROUP BY 1, 2",
                       "");

    while (database_step(catalog->database, row))
        json_array_append_new(counts,
                              json_pack("{ss ss sI}", "project", column_string(row, 0), "state",
                                        column_string(row, 1), "count", column_integer(row, 2)));
    return counts;
}

/* A trace that waits for its tables has yet to say which symbols it needs. */
void catalog_list_expendable(struct catalog *catalog, int64_t limit, struct expendables *list)
{
    struct statement *row = database_query(
        catalog->database,
        "SELECT id, project, active, journal_bytes + (SELECT coalesce(sum(" BYTES_OF_PART "), 0)"
        "  FROM parts JOIN files ON files.id = file WHERE trace = idle.id)"
        " FROM (SELECT id, project, active, journal_bytes FROM traces AS candidate"
        "  WHERE pinned = 0 AND state IN ('interrupted', 'ready', 'failed') AND (symbols IS NULL OR"
        "   NOT EXISTS (SELECT 1 FROM symbol_uses AS use JOIN traces ON id = trace"
        "    WHERE use.symbols = candidate.symbols AND project = candidate.project)"
        "   AND NOT EXISTS (SELECT 1 FROM traces WHERE summary IS NULL AND symbols IS NULL"
        "    AND (state = 'indexing' OR state IN ('live', 'interrupted') AND generation > 0)))"
        "  ORDER BY active LIMIT ?) AS idle ORDER BY active",
        "i", limit);

    while (database_step(catalog->database, row)) {
        struct expendable *trace = array_push(list);

        trace->id = column_integer(row, 0);
        column_copy(row, 1, trace->project.name);
        trace->active_ns = column_integer(row, 2);
        trace->size_bytes = column_integer(row, 3);
    }
}

int64_t catalog_get_epoch(struct catalog *catalog)
{
    return database_run(catalog->database, "SELECT epoch FROM journal", "");
}

void catalog_set_epoch(struct catalog *catalog, int64_t start_ns)
{
    database_run(catalog->database, "UPDATE journal SET epoch = ?", "i", start_ns);
}

void catalog_add_mark(struct catalog *catalog, const json_t *entry)
{
#define NEW_TO_EPOCH " WHERE id = ?1 AND traces.epoch < journal.epoch"
    int64_t trace = json_integer_at(entry, "trace");

    database_run(catalog->database,
                 "INSERT INTO marks SELECT journal.epoch, id, (SELECT max(last_ts) + 1 FROM parts"
                 "  WHERE trace = ?1), checkpoint, ?2 FROM traces, journal" NEW_TO_EPOCH
                 " AND checkpoint IS NOT NULL AND EXISTS (SELECT 1 FROM parts WHERE trace = ?1)",
                 "ij", trace, json_object_get(entry, "spent"));
    database_run(catalog->database,
                 "UPDATE traces SET epoch = journal.epoch FROM journal" NEW_TO_EPOCH, "i", trace);
}

int64_t catalog_oldest_mark(struct catalog *catalog)
{
    return database_run(catalog->database,
                        "SELECT marks.epoch FROM " UNPINNED_MARKS " ORDER BY 1 LIMIT 1", "")
               ?: INT64_MAX;
}

/* A file with rows on both sides of the mark is stale too, and is rewritten with the later ones. */
static void drop_rows_before(struct catalog *catalog, uint64_t trace, int64_t ts)
{
    database_run(catalog->database,
                 "UPDATE files SET stale = 1 WHERE id IN"
                 " (SELECT file FROM parts WHERE trace = ? AND first_ts < ?)",
                 "ii", trace, ts);
    database_run(catalog->database, "DELETE FROM parts WHERE trace = ? AND last_ts < ?", "ii",
                 trace, ts);
}

static bool is_spent(const void *spent, const struct stream_label *stream,
                     const struct frame_place *frame)
{
    const json_t *range = json_object_get(spent, stream->name);

    return range && frame->position >= (uint64_t)json_integer_at(range, "from") &&
           frame->position + frame->plain_size <= (uint64_t)json_integer_at(range, "to");
}

/* A job that is indexing the trace afresh started from the old origin, so it has to start over. */
static void expire_to_mark(struct catalog *catalog, uint64_t trace, int64_t epoch_ns)
{
#define THE_MARK " FROM marks WHERE trace = ?1 AND epoch = ?2"
    struct database *database = catalog->database;
    json_t *spent = database_json(database, "SELECT spent" THE_MARK, "ii", trace, epoch_ns);

    catalog_drop_frames(catalog, trace, is_spent, spent);
    json_decref(spent);
    drop_rows_before(catalog, trace,
                     database_run(database, "SELECT ts" THE_MARK, "ii", trace, epoch_ns));
    database_run(database,
                 "UPDATE traces SET (kept_from, origin) = (SELECT ts, checkpoint" THE_MARK
                 ") WHERE id = ?1",
                 "ii", trace, epoch_ns);
    database_run(database, "DELETE" THE_MARK, "ii", trace, epoch_ns);
    database_run(database,
                 "UPDATE traces SET generation = generation + 1, checkpoint = origin"
                 " WHERE id = ? AND summary IS NULL",
                 "i", trace);
}

size_t catalog_expire_before(struct catalog *catalog, int64_t epoch_ns)
{
    json_t *traces =
        database_list(catalog->database, "SELECT trace FROM " UNPINNED_MARKS " AND marks.epoch = ?",
                      "i", epoch_ns);
    size_t count = json_array_size(traces);

    for (size_t i = 0; i < count; i++)
        expire_to_mark(catalog, json_integer_value(json_array_get(traces, i)), epoch_ns);
    json_decref(traces);
    return count;
}
