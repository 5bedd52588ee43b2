#include "query/footers.h"

#include <xxhash.h>

#include "base/pipeline.h"
#include "store/transfers.h"

enum { FEWEST_WORTH_A_THREAD = 16, GENERATION_MAX_BYTES = 32 << 20 };

/* A footer is either here or in a source. When the newer generation is full, the older one goes. */
static struct {
    struct map newer, older;
    size_t newer_bytes;
} remembered;

struct kept_footer {
    struct footer footer;
    size_t size_bytes;
};

/* A file never changes, so none is ever stale. */
static uint64_t key_of(const struct stored_file *file)
{
    return XXH3_64bits_withSeed(file->name, strlen(file->name), file->footer_checksum);
}

static void forget(void *kept)
{
    footer_clear(&((struct kept_footer *)kept)->footer);
    free(kept);
}

static void remember(struct table_source *source)
{
    struct kept_footer *kept = allocate(1, sizeof *kept);

    *kept =
        (struct kept_footer){source->footer, footer_size_bytes(&source->footer, source->schema)};
    source->footer = (struct footer){};
    source->has_footer = false;
    map_put(&remembered.newer, key_of(&source->file), kept);
    remembered.newer_bytes += kept->size_bytes;
    if (remembered.newer_bytes < GENERATION_MAX_BYTES)
        return;
    map_clear(&remembered.older, forget);
    remembered.older = remembered.newer;
    remembered.newer = (struct map){};
    remembered.newer_bytes = 0;
}

void footers_remember(struct table_reader *reader)
{
    array_each (source, &reader->sources)
        if ((*source)->has_footer && (*source)->file.id &&
            !map_get(&remembered.newer, key_of(&(*source)->file)))
            remember(*source);
}

static bool recall(struct table_source *source)
{
    uint64_t key = key_of(&source->file);
    struct kept_footer *kept = map_remove(&remembered.newer, key);

    if (kept)
        remembered.newer_bytes -= kept->size_bytes;
    else if (!(kept = map_remove(&remembered.older, key)))
        return false;
    source->footer = kept->footer;
    source->has_footer = true;
    free(kept);
    return true;
}

static void read_footer(void *item, unsigned thread, void *readers)
{
    struct table_source *source = item;
    struct error ignored;

    if (table_read_footer((struct table_reader *)readers + thread, source, &ignored)) {
        footer_clear(&source->footer);
        source->footer = (struct footer){};
    }
}

/* From a bucket, many can be on their way at once. */
static void prefetch(struct store *store, struct table_source **sources, size_t count)
{
    ARRAY(struct wanted_byte) wanted = {};

    for (size_t i = 0; i < count; i++)
        if (sources[i]->file.id)
            *array_push(&wanted) =
                (struct wanted_byte){sources[i]->file.name, sources[i]->file.footer_offset};
    transfers_prefetch(&store->storage, wanted.items, wanted.count);
    free(wanted.items);
}

static void read_footers(struct store *store, struct table_source **sources, size_t count)
{
    struct table_reader readers[PIPELINE_MAX_THREADS];

    for (size_t i = 0; i < COUNT_OF(readers); i++)
        readers[i] = (struct table_reader){store};
    struct pipeline *pipeline = pipeline_new(read_footer, readers);

    for (size_t i = 0; i < count; i++) {
        pipeline_take(pipeline, pipeline_is_full(pipeline));
        pipeline_submit(pipeline, sources[i]);
    }
    while (pipeline_take(pipeline, true))
        continue;
    pipeline_free(pipeline);
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        table_reader_clear(&readers[i]);
}

void footers_fetch(struct table_reader *reader, const struct map *sources)
{
    ARRAY(struct table_source *) unread = {};
    size_t position = 0;

    for (struct map_entry *entry; (entry = map_next(sources, &position));)
        if (!recall(entry->value))
            *array_push(&unread) = entry->value;
    prefetch(reader->store, unread.items, unread.count);
    if (unread.count >= FEWEST_WORTH_A_THREAD)
        read_footers(reader->store, unread.items, unread.count);
    free(unread.items);
}
