/* A commit in a cluster: its frames become an object, and then the catalog records them. */
#include "store/cluster/parts.h"

#include <assert.h>

#include "proto/frame_stream.h"
#include "store/journal_writer.h"

/* What the catalog is to be told of the frames that are on their way. */
struct shipment {
    struct segment_index frames;
    json_t *openings, *closings; /* [[trace, document]] */
    uint64_t size_bytes;         /* of the object, or 0 if there is none */
};

void shipment_free(struct shipment *shipment)
{
    if (!shipment)
        return;
    segment_index_reset(&shipment->frames, 0);
    json_decref(shipment->openings);
    json_decref(shipment->closings);
    free(shipment);
}

uint64_t cluster_new_number(struct store *store)
{
    return (uint64_t)store->catalog->server << SERIAL_BITS | ++store->last_serial;
}

static struct shipment *describe_shipment(struct span batch, uint64_t segment)
{
    struct shipment *shipment = allocate(1, sizeof *shipment);
    struct frame frame;
    struct error ignored;

    *shipment = (struct shipment){{segment}, json_array(), json_array()};
    for (size_t offset = 0; offset < batch.size; offset += frame_size(&frame)) {
        int found = frame_decode_header(span_of(batch.bytes + offset, batch.size - offset), &frame,
                                        &ignored);

        assert(found > 0);
        segment_index_add(&shipment->frames, &frame, offset);
        if (frame.kind != FRAME_WATERMARK)
            shipment->size_bytes = batch.size;
        if (frame.kind != FRAME_OPEN && frame.kind != FRAME_CLOSE)
            continue;
        json_t *document =
            frame_decode_json(&frame, span_of(batch.bytes + offset, frame_size(&frame)), &ignored);

        json_array_append_new(
            frame.kind == FRAME_OPEN ? shipment->openings : shipment->closings,
            json_pack("[Io]", (json_int_t)frame.trace, document ?: json_object()));
    }
    return shipment;
}

/* Watermarks alone need no object: the catalog has all of them. */
void cluster_start_commit(struct store *store)
{
    store->shipment = describe_shipment(buffer_span(&store->pending), cluster_new_number(store));
    store->pending.size = store->shipment->size_bytes;
    journal_writer_start(store->journal, store->shipment->frames.segment, 0, &store->pending);
}

void catalog_add_segment(struct catalog *catalog, uint64_t segment, uint64_t size_bytes,
                         int64_t epoch_ns)
{
    database_run(catalog->database, "INSERT INTO segments (id, size, epoch) VALUES (?, ?, ?)",
                 "iii", segment, size_bytes, epoch_ns);
}

static uint64_t trace_of(const json_t *pair)
{
    return json_integer_value(json_array_get(pair, 0));
}

/* Another server may have made a trace with the same key since this one looked. */
static void record_opening(struct catalog *catalog, uint64_t id, json_t *description)
{
    const char *key = json_string_at(description, "key");

    catalog_confine(catalog, json_string_at(description, "project"));
    if (!key || !catalog_find_key(catalog, json_string_at(description, "owner"), key))
        catalog_add_trace(catalog, id, description);
    catalog_confine(catalog, nullptr);
}

#define SENT INTEGERS("?1")

void catalog_lock_traces(struct catalog *catalog, const json_t *ids)
{
    database_run(catalog->database,
                 "SELECT 1 FROM traces WHERE id = ANY (" SENT ") ORDER BY id FOR NO KEY UPDATE",
                 "j", ids);
}

#define STRAYS                                                                                     \
    "SELECT sent FROM unnest(" SENT ") AS sent WHERE NOT EXISTS"                                   \
    " (SELECT 1 FROM traces WHERE id = sent AND holder = ?2 AND state != 'deleted')"

/* Takes the traces that this server does not hold, or not any more, out of the shipment. */
static void refuse_strays(struct store *store, struct segment_index *frames)
{
    struct catalog *catalog = store->catalog;
    json_t *ids = json_array();
    size_t position = 0;

    for (struct map_entry *entry; (entry = map_next(&frames->traces, &position));)
        json_array_append_new(ids, json_integer((json_int_t)entry->key));
    catalog_lock_traces(catalog, ids);
    struct statement *row = database_query(catalog->database, STRAYS, "ji", ids, catalog->server);

    while (database_step(catalog->database, row)) {
        struct trace_index *stray = map_remove(&frames->traces, column_integer(row, 0));

        *array_push(&store->refused_traces) = column_integer(row, 0);
        trace_index_clear(stray);
        free(stray);
    }
    json_decref(ids);
}

static void record_shipment(struct store *store, struct shipment *shipment)
{
    struct catalog *catalog = store->catalog;
    struct segment_index *frames = &shipment->frames;
    size_t index, position = 0;
    bool has_repeats = false;
    json_t *pair;

    json_array_foreach (shipment->openings, index, pair)
        record_opening(catalog, trace_of(pair), json_array_get(pair, 1));
    refuse_strays(store, frames);
    for (struct map_entry *entry; (entry = map_next(&frames->traces, &position));)
        catalog_add_extent(catalog, entry->key, frames->segment, entry->value);
    json_array_foreach (shipment->closings, index, pair)
        if (map_get(&frames->traces, trace_of(pair)))
            has_repeats |= catalog_close_trace(catalog, trace_of(pair), json_array_get(pair, 1));
    if (has_repeats)
        catalog_delete_repeats(catalog);
    store->wants_seal |= has_repeats;
    if (shipment->size_bytes)
        catalog_add_segment(catalog, frames->segment, shipment->size_bytes,
                            catalog_get_epoch(catalog));
    if (shipment->size_bytes && store->refused_traces.count)
        catalog_scrub_segment(catalog, frames->segment);
}

/*
 * Frames of traces that it holds concern no other server. The object of a server that has been
 * struck off may be gone already, as an orphan.
 */
static int commit_shipment(struct store *store, struct shipment *shipment, struct error *err)
{
    struct catalog *catalog = store->catalog;
    bool is_routine = !json_array_size(shipment->openings) && !json_array_size(shipment->closings);

    catalog_begin(catalog, is_routine ? TO_WRITE_OWN : TO_WRITE_DURABLY);
    if (!database_run(
            catalog->database,
            "UPDATE servers SET last_segment = ?1 WHERE id = " WRITER_OF("?1") " RETURNING 1", "i",
            shipment->frames.segment))
        return catalog_end(catalog, err)
                   ?: fail(err, E_UNAVAILABLE, "the server has lost touch with the catalog");
    record_shipment(store, shipment);
    return catalog_end(catalog, err);
}

/* Only a later commit, even an empty one, shows that the object of one that failed is an orphan. */
int cluster_finish_commit(struct store *store, struct error *err)
{
    uint64_t end;
    int status = journal_writer_finish(store->journal, &end, err);

    store->refused_traces.count = 0;
    if (!status && (store->shipment->frames.traces.count || store->has_failed))
        status = commit_shipment(store, store->shipment, err);
    store->has_failed = status;
    shipment_free(store->shipment);
    store->shipment = nullptr;
    return status;
}
