/*
 * Rewriting segments. It keeps the objects and the catalog's rows few, and since an object cannot
 * have holes, it is also how deleted frames leave the bucket.
 */
#include "store/cluster/parts.h"

#include "store/transfers.h"

enum { MAX_SOURCES = 256, PACKED_BYTES = 64 << 20 };

struct source {
    uint64_t segment, size_bytes;
    struct segment_name name; /* "" unless it has frames to keep */
    struct buffer bytes;      /* once they are needed */
};

/* The frames that the sources have of one trace. */
struct cargo {
    uint64_t trace;
    struct trace_index frames;
};

struct repack {
    struct store *store;
    uint64_t segment;
    int64_t epoch_ns;
    ARRAY(struct source) sources;
    json_t *source_ids;
    ARRAY(struct cargo) cargo;
    uint64_t extents_hash;
    struct buffer packed;
};

/* Those of another living server are left to it: it has them in its cache. */
#define FREE_SEGMENTS                                                                              \
    "SELECT id, size, epoch, length(size::text) AS digits FROM segments WHERE damaged = 0"         \
    " AND id NOT IN (SELECT subject FROM claims WHERE kind = '" CLAIM_SEGMENT "')"                 \
    " AND " WRITER_OF("id") " NOT IN (SELECT id FROM servers WHERE id != ?1)"

/*
 * Epochs are kept apart, so that each can expire on its own. Small segments go with their like,
 * eight or more at a time, so that a frame is rewritten only a few times.
 */
static void choose_sources(struct repack *repack)
{
    static const char *const choices[] = {
        "SELECT * FROM (" FREE_SEGMENTS " AND id IN (SELECT segment FROM segments_to_scrub))"
        " AS spoilt ORDER BY epoch, id LIMIT ?2",
        "SELECT * FROM (SELECT *, count(*) OVER (PARTITION BY epoch, digits) AS peers FROM "
        "(" FREE_SEGMENTS " AND size < 10000000) AS small) AS tiers WHERE peers >= 8"
        " ORDER BY epoch, digits, id LIMIT ?2",
    };
    struct catalog *catalog = repack->store->catalog;
    uint64_t total_bytes = 0;

    for (size_t i = 0; i < COUNT_OF(choices) && !repack->sources.count; i++) {
        struct statement *row = database_query(catalog->database, choices[i], "ii", catalog->server,
                                               (int64_t)MAX_SOURCES);

        for (int64_t digits = 0; database_step(catalog->database, row);) {
            if (!repack->sources.count) {
                repack->epoch_ns = column_integer(row, 2);
                digits = column_integer(row, 3);
            }
            if (total_bytes >= PACKED_BYTES || column_integer(row, 2) != repack->epoch_ns ||
                (i && column_integer(row, 3) != digits))
                continue;
            *array_push(&repack->sources) =
                (struct source){column_integer(row, 0), column_integer(row, 1)};
            total_bytes += column_integer(row, 1);
        }
    }
}

static int claim_sources(struct repack *repack, struct error *err)
{
    struct catalog *catalog = repack->store->catalog;
    json_t *wanted = json_array();

    catalog_begin(catalog, TO_WRITE_OWN);
    choose_sources(repack);
    array_each (source, &repack->sources)
        json_array_append_new(wanted, json_integer((json_int_t)source->segment));
    if (repack->sources.count)
        repack->source_ids = catalog_claim(catalog, repack->segment, CLAIM_SEGMENT, wanted);
    json_decref(wanted);
    return catalog_end(catalog, err);
}

/* Its sum over the sources' extents changes if one is dropped, cut or added. */
static uint64_t hash_extent(struct statement *row, int first_column)
{
    return hash_u64(column_integer(row, first_column) ^
                    hash_u64(column_integer(row, first_column + 1) + 1));
}

#define OF_SOURCES " = ANY (" INTEGERS("?") ")"

static int list_cargo(struct repack *repack, struct error *err)
{
    struct catalog *catalog = repack->store->catalog;
    struct cargo *cargo = nullptr;

    catalog_begin(catalog, TO_READ);
    struct statement *row = database_query(catalog->database,
                                           "SELECT " EXTENT_COLUMNS ", trace, bytes FROM extents"
                                           " WHERE segment" OF_SOURCES " ORDER BY trace, turn",
                                           "j", repack->source_ids);

    while (database_step(catalog->database, row)) {
        uint64_t trace = column_integer(row, EXTENT_COLUMN_COUNT);

        if (!cargo || cargo->trace != trace)
            *(cargo = array_push(&repack->cargo)) = (struct cargo){trace, {.watermark = INT64_MIN}};
        catalog_read_extent(row, &cargo->frames);
        repack->extents_hash += hash_extent(row, EXTENT_COLUMN_COUNT);
    }
    array_each (each, &repack->cargo)
        trace_index_sort(&each->frames);
    return catalog_end(catalog, err);
}

/* What is left of it is better than a copy of nothing, so it stays as it is from now on. */
static int set_aside(struct repack *repack, uint64_t segment, struct error *err)
{
    struct catalog *catalog = repack->store->catalog;

    catalog_begin(catalog, TO_WRITE_OWN);
    database_run(catalog->database, "UPDATE segments SET damaged = 1 WHERE id = ?", "i", segment);
    return catalog_end(catalog, err)
               ?: fail_within(err, "%s is set aside", segment_name(segment).text);
}

static struct source *source_of(struct repack *repack, const struct frame_place *place)
{
    struct source *source = repack->sources.items;

    while (source->segment != place->segment)
        source++;
    return source;
}

/* Those that another server wrote are not in this one's cache. */
static void prefetch_sources(struct repack *repack)
{
    ARRAY(struct wanted_byte) wanted = {};

    array_each (cargo, &repack->cargo) {
        array_each (stream, &cargo->frames.streams) {
            array_each (place, &stream->frames) {
                struct source *source = source_of(repack, place);

                if (*source->name.text)
                    continue;
                source->name = segment_name(source->segment);
                array_push(&wanted)->name = source->name.text;
            }
        }
    }
    transfers_prefetch(&repack->store->storage, wanted.items, wanted.count);
    free(wanted.items);
}

static int move_frame(struct repack *repack, struct frame_place *place, struct error *err)
{
    struct source *source = source_of(repack, place);
    struct frame frame;

    if (!source->bytes.size && storage_get(&repack->store->storage, source->name.text, 0,
                                           source->size_bytes, &source->bytes, err))
        return err->code == E_DAMAGED ? set_aside(repack, source->segment, err) : -1;
    struct reader r = reader_over(buffer_span(&source->bytes), ORDER_UNKNOWN);

    read_span(&r, place->offset);
    struct span bytes = read_span(&r, frame_place_room(place));

    error_set(err, E_DAMAGED, "a frame is not where the catalog has it");
    if (frame_decode_header(bytes, &frame, err) <= 0 || frame_size(&frame) != place->size ||
        frame_verify(&frame, span_of(bytes.bytes, place->size), err))
        return set_aside(repack, source->segment, err);
    place->segment = repack->segment;
    place->offset = repack->packed.size;
    put_span(&repack->packed, bytes);
    return 0;
}

static int pack(struct repack *repack, struct error *err)
{
    prefetch_sources(repack);
    array_each (cargo, &repack->cargo)
        array_each (stream, &cargo->frames.streams)
            array_each (place, &stream->frames)
                if (move_frame(repack, place, err))
                    return -1;
    return repack->packed.size
               ? storage_put(&repack->store->storage, segment_name(repack->segment).text,
                             buffer_span(&repack->packed), err)
               : 0;
}

static void replace_sources(struct repack *repack)
{
    struct catalog *catalog = repack->store->catalog;
    size_t index;
    json_t *id, *traces = json_array();

    array_each (cargo, &repack->cargo)
        json_array_append_new(traces, json_integer((json_int_t)cargo->trace));
    catalog_lock_traces(catalog, traces);
    json_decref(traces);
    array_each (cargo, &repack->cargo)
        catalog_add_extent(catalog, cargo->trace, repack->segment, &cargo->frames);
    if (repack->packed.size)
        catalog_add_segment(catalog, repack->segment, repack->packed.size, repack->epoch_ns);
    json_array_foreach (repack->source_ids, index, id) {
        uint64_t segment = json_integer_value(id);

        database_run(catalog->database, "DELETE FROM segments WHERE id = ?", "i", segment);
        catalog_note_scrubbed(catalog, segment);
        catalog_add_garbage(catalog, segment_name(segment).text);
    }
}

/* If frames were deleted meanwhile, the new segment has them, and so it is given up. */
static int publish(struct repack *repack, struct error *err)
{
    struct catalog *catalog = repack->store->catalog;
    uint64_t extents_hash = 0;

    catalog_begin(catalog, TO_WRITE_OWN);
    if (catalog_redeem_claims(catalog, repack->segment, err))
        return -1;
    struct statement *row = database_query(
        catalog->database, "DELETE FROM extents WHERE segment" OF_SOURCES " RETURNING trace, bytes",
        "j", repack->source_ids);

    while (database_step(catalog->database, row))
        extents_hash += hash_extent(row, 0);
    if (extents_hash == repack->extents_hash) {
        replace_sources(repack);
    } else {
        catalog_abandon(catalog);
        catalog_begin(catalog, TO_WRITE_OWN);
        catalog_add_garbage(catalog, segment_name(repack->segment).text);
    }
    return catalog_end(catalog, err);
}

int cluster_repack(struct store *store, uint64_t tag, struct error *err)
{
    struct repack repack = {store, tag};
    int status = claim_sources(&repack, err);

    if (!status && json_array_size(repack.source_ids))
        status = list_cargo(&repack, err) || pack(&repack, err) || publish(&repack, err) ? -1 : 1;
    array_each (source, &repack.sources)
        buffer_free(&source->bytes);
    array_each (cargo, &repack.cargo)
        trace_index_clear(&cargo->frames);
    free(repack.sources.items);
    free(repack.cargo.items);
    json_decref(repack.source_ids);
    buffer_free(&repack.packed);
    return status;
}
