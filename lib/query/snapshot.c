#include "query/snapshot.h"

#include "base/clock.h"
#include "query/selector.h"
#include "query/tails.h"
#include "table/loss.h"

enum { MAX_REMEMBERED_SCHEMAS = 4096 };

static int check_state(const struct trace *trace, struct error *err)
{
    if (trace->state == TRACE_FAILED) {
        json_to_error(trace->error, err);
        err->code = E_BAD_CAPTURE;
        return fail_within(err, "the trace failed");
    }
    if (trace->state == TRACE_READY || trace_is_streamed(trace))
        return 0;
    return fail(err, E_CONFLICT, "the trace is %s",
                trace->state == TRACE_INDEXING ? "still being indexed" : "not wholly uploaded yet");
}

/*
 * Parsing schemas is much of a small query's time, so a worker remembers them from one to the next.
 * An id is a hash of the content, so none is ever stale.
 */
static struct table_source *open_stored(struct table_reader *tables, const struct stored_file *file)
{
    static struct table_reader remembered;
    const struct schema *schema = map_get(&remembered.schemas, file->schema);

    if (schema && !map_get(&tables->schemas, file->schema))
        table_reader_keep_schema(tables, schema_copy(schema));
    struct table_source *source = table_reader_stored(tables, file);

    if (source && !schema && remembered.schemas.count < MAX_REMEMBERED_SCHEMAS)
        table_reader_keep_schema(&remembered, schema_copy(source->schema));
    return source;
}

static void add_part(struct trace_view *view, const struct stored_part *stored,
                     struct table_source *source)
{
    *array_push(&view->parts) =
        (struct part){source, stored->rows, stored->first_ts, stored->last_ts,
                      source ? source->schema->is_side_band : stored->is_side_band};
}

/* A fleet's traces share files, so most find all of theirs open. Returns whether this one did. */
static bool add_parts_of_open_files(struct snapshot *snapshot, struct trace_view *view)
{
    struct stored_parts parts = {};

    catalog_bare_parts_of_trace(snapshot->tables.store->catalog, view->trace->id,
                                view->parts_from_ts, &parts);
    array_each (stored, &parts) {
        struct table_source *source = map_get(&snapshot->tables.stored_sources, stored->file.id);

        if (source)
            add_part(view, stored, source);
    }
    bool has_all = view->parts.count == parts.count;

    view->parts.count = has_all ? parts.count : 0;
    stored_parts_clear(&parts);
    return has_all;
}

static int add_parts(struct snapshot *snapshot, struct trace_view *view, bool opens_files,
                     struct error *err)
{
    struct stored_parts parts = {};
    int status = 0;

    if (snapshot->tables.stored_sources.count && add_parts_of_open_files(snapshot, view))
        return 0;
    catalog_parts_of_trace(snapshot->tables.store->catalog, view->trace->id, view->parts_from_ts,
                           &parts);
    array_each (stored, &parts) {
        struct table_source *source =
            opens_files ? open_stored(&snapshot->tables, &stored->file) : nullptr;

        if (opens_files && !source)
            status = fail(err, E_IO, "the catalog has no schema for %s", stored->file.name);
        add_part(view, stored, source);
    }
    stored_parts_clear(&parts);
    return status;
}

static int add_view(struct snapshot *snapshot, struct trace *trace, struct snapshot_request request,
                    struct error *err)
{
    struct trace_view *view = array_push(&snapshot->views);

    view->trace = trace;
    if ((request.needs & SNAPSHOT_FRAMES) && trace->has_expired)
        return fail(err, E_CONFLICT,
                    "the start of the trace has expired, so only its events can be read");
    view->is_usable = check_state(trace, &view->why_not) == 0;
    if (request.needs & SNAPSHOT_FRAMES)
        view->stored = stored_trace_new_whole(snapshot->tables.store, trace);
    view->parts_from_ts = request.since_ns ? trace_time_before(trace, request.since_ns) : INT64_MIN;
    return add_parts(snapshot, view, request.needs & SNAPSHOT_TABLES, err);
}

static int read_catalog(struct snapshot *snapshot, struct snapshot_request request,
                        struct error *err)
{
    struct trace_page page = {request.before_sequence ?: INT64_MAX,
                              request.limit ? request.limit + 1 : SIZE_MAX};

    if (select_traces(snapshot->tables.store->catalog, request.selector, page, &snapshot->traces,
                      err))
        return -1;
    array_each (trace, &snapshot->traces) {
        if ((snapshot->has_more = request.limit && snapshot->views.count == request.limit))
            break;
        if (add_view(snapshot, trace, request, err))
            return -1;
    }
    tails_open(snapshot, &request);
    return 0;
}

static void gather_loss(struct trace_view *view)
{
    view->loss = json_array();
    if (view->trace->has_expired)
        loss_add(view->loss,
                 (struct loss){LOSS_EXPIRED, nullptr, TIME_UNKNOWN, view->trace->kept_from_ts - 1});
    json_array_extend(view->loss, json_object_get(view->trace->summary, "loss"));
    if (view->trace->state == TRACE_INTERRUPTED && view->is_usable)
        loss_add(view->loss,
                 (struct loss){LOSS_AGENT_DOWN, nullptr, view_watermark(view), TIME_UNKNOWN});
}

/* An upload that was ready, and whose tables are being made again, as new symbols bring about. */
static bool has_reindexing(const struct snapshot *snapshot)
{
    array_each (view, &snapshot->views)
        if (!view->is_usable && view->trace->state == TRACE_INDEXING && view->trace->generation)
            return true;
    return false;
}

/* A tail may tell that its clock has been stepped, and so bring earlier parts into the time. */
static bool lacks_parts(const struct snapshot *snapshot, int64_t since_ns)
{
    array_each (view, &snapshot->views)
        if (view->parts_from_ts > INT64_MIN &&
            view->parts_from_ts > time_add(since_ns, -view_wall_offset(view)))
            return true;
    return false;
}

int snapshot_open(struct snapshot *snapshot, struct store *store, struct snapshot_request request,
                  struct error *err)
{
    *snapshot = (struct snapshot){.tables = {store}};
    if (store_begin_snapshot(store, err))
        return -1;
    int status = read_catalog(snapshot, request, err);

    if (catalog_end(store->catalog, err) || status ||
        ((request.needs & SNAPSHOT_TABLES) && has_reindexing(snapshot) && store_defer(store, err)))
        return -1;
    if (request.needs & SNAPSHOT_TAILS)
        tails_decode(snapshot, &request);
    array_each (view, &snapshot->views) {
        gather_loss(view);
        view_find_clock(view);
    }
    if (!lacks_parts(snapshot, request.since_ns))
        return 0;
    snapshot_close(snapshot);
    request.since_ns = 0;
    return snapshot_open(snapshot, store, request, err);
}

/* If the catalog fails, some names stay unknown. */
void snapshot_add_old_schemas(struct snapshot *snapshot)
{
    struct store *store = snapshot->tables.store;
    struct error ignored;

    if (store_begin_snapshot(store, &ignored))
        return;
    array_each (view, &snapshot->views) {
        struct stored_parts parts = {};

        if (view->parts_from_ts > INT64_MIN)
            catalog_parts_of_trace(store->catalog, view->trace->id, INT64_MIN, &parts);
        array_each (stored, &parts)
            if (!map_get(&snapshot->tables.schemas, stored->file.schema))
                open_stored(&snapshot->tables, &stored->file);
        stored_parts_clear(&parts);
    }
    catalog_end(store->catalog, &ignored);
}

void snapshot_close(struct snapshot *snapshot)
{
    array_each (view, &snapshot->views) {
        stored_trace_free(view->stored);
        free(view->parts.items);
        json_decref(view->loss);
    }
    free(snapshot->views.items);
    traces_clear(&snapshot->traces);
    table_reader_clear(&snapshot->tables);
}

int64_t view_watermark(const struct trace_view *view)
{
    json_t *decoded = json_object_get(view->trace->summary, "watermark");

    if (decoded)
        return json_integer_value(decoded);
    return view->stored ? view->stored->capture.watermark : TIME_UNKNOWN;
}
