/* tracewelld verify. It changes nothing, and may run beside the server. */
#include "index/table_reader.h"
#include "proto/trace_id.h"
#include "server/commands.h"

struct findings {
    struct buffer damage; /* lines */
    uint64_t frames, rows;
};

static void note(struct findings *findings, const struct trace *trace, const char *where,
                 const char *what)
{
    put_format(&findings->damage, "trace " TRACE_ID_FORMAT ": %s: %s\n", trace->id, where, what);
}

/* Each copy of a frame is read on its own. */
static void check_stream(struct store *store, const struct trace *trace,
                         const struct stream_index *stream, struct findings *findings)
{
    struct frame_loader loader = {&store->storage};
    struct buffer plain = {};
    uint64_t end = 0;
    struct error err;

    array_each (frame, &stream->frames) {
        struct frame_place copy = *frame;

        if (stream->label.content && frame->position != end && !trace->has_expired) {
            error_set(&err, E_DAMAGED, "bytes %" PRIu64 " to %" PRIu64 " are missing", end,
                      frame->position);
            note(findings, trace, stream->label.name, err.message);
        }
        end = frame->position + frame->plain_size;
        for (copy.has_spare = false; copy.offset - frame->offset < frame_place_room(frame);
             copy.offset += copy.size, plain.size = 0, findings->frames++)
            if (frame_load(&loader, &copy, &plain, &err))
                note(findings, trace, *stream->label.name ? stream->label.name : "description",
                     err.message);
    }
    buffer_free(&plain);
    frame_loader_clear(&loader);
}

static int read_part(struct table_reader *reader, const struct stored_part *part, struct error *err)
{
    struct table_source *source = map_get(&reader->stored_sources, part->file.id);
    int status = source ? table_read_footer(reader, source, err)
                        : fail(err, E_DAMAGED, "the catalog lacks its schema");

    for (size_t g = 0; !status && g < source->footer.groups.count; g++) {
        const struct row_group *group = &source->footer.groups.items[g];
        struct vector_memory memory = {};
        struct vector vector;

        for (size_t i = 0;
             !status && group->trace == part->trace && i < source->schema->columns.count; i++)
            status = table_read_column(reader, source, group, i, &memory, &vector, err);
        vector_memory_clear(&memory);
    }
    return status;
}

static int check_trace(struct store *store, uint64_t id, struct findings *findings,
                       struct error *err)
{
    struct table_reader reader = {store};
    struct stored_parts parts = {};
    struct trace trace;
    struct error damage;

    if (store_begin_snapshot(store, err))
        return -1;
    catalog_get_trace(store->catalog, id, &trace);
    struct trace_index index = catalog_index_trace(store->catalog, trace.id, &store->open);

    catalog_parts_of_trace(store->catalog, trace.id, INT64_MIN, &parts);
    array_each (part, &parts)
        table_reader_stored(&reader, &part->file);
    int status = catalog_end(store->catalog, err);

    array_each (stream, &index.streams)
        check_stream(store, &trace, stream, findings);
    array_each (part, &parts) {
        if (read_part(&reader, part, &damage))
            note(findings, &trace, part->file.name, damage.message);
        findings->rows += part->rows;
    }
    stored_parts_clear(&parts);
    table_reader_clear(&reader);
    trace_index_clear(&index);
    trace_clear(&trace);
    return status;
}

/* What a running server has just merged or deleted looks damaged, but only once. */
static int check_traces(struct store *store, json_t *ids, struct error *err)
{
    struct findings total = {};
    size_t damaged = 0;
    int status = 0;

    for (size_t i = 0; i < json_array_size(ids) && !status; i++) {
        struct findings found = {};

        for (int tries = 0; !status && tries < 3 && (!tries || found.damage.size); tries++) {
            found.damage.size = found.frames = found.rows = 0;
            status = check_trace(store, json_integer_value(json_array_get(ids, i)), &found, err);
        }
        fputs(buffer_string(&found.damage), stdout);
        damaged += found.damage.size > 0;
        total.frames += found.frames;
        total.rows += found.rows;
        buffer_free(&found.damage);
    }
    if (!status)
        printf("%zu traces and sets of symbols, %" PRIu64 " frames, %" PRIu64
               " rows: %zu damaged\n",
               json_array_size(ids), total.frames, total.rows, damaged);
    return status ? -1 : damaged ? EXIT_FAILURE : EXIT_SUCCESS;
}

int verify_store(const struct settings *settings, char **operands, struct error *err)
{
    struct store *store = store_open(settings->store, STORE_TO_READ, err);
    json_t *ids = nullptr;
    int status = !store ? -1 : store_is_shared(store) ? 0 : catalog_check(store->catalog, err);

    if (!status) {
        catalog_begin(store->catalog, TO_READ);
        ids = catalog_list_ids(store->catalog);
        status = catalog_end(store->catalog, err) ? -1 : check_traces(store, ids, err);
    }
    json_decref(ids);
    store_close(store);
    return status;
}
