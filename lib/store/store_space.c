/* Measuring the store, and giving room back. */
#include "store/store.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"

/* A file that holds room for the catalog to record a deletion, should others fill the disk. */
#define RESERVE "reserve"

enum { RESERVE_BYTES = 2 << 20, SCRUB_SLICE_MS = 30 };

static int compare_offsets(const void *a, const void *b)
{
    return COMPARE(((const struct frame_place *)a)->offset,
                   ((const struct frame_place *)b)->offset);
}

/* Erases all but the kept frames. Those stay where they are, so readers are not disturbed. */
static int erase_around(struct store *store, uint64_t segment, struct stream_index *kept,
                        struct error *err)
{
    struct segment_name name = segment_name(segment);
    uint64_t start = 0;

    if (!kept->frames.count)
        return storage_remove(&store->storage, name.text, err);
    *array_push(&kept->frames) = (struct frame_place){.offset = UINT32_MAX};
    array_sort(&kept->frames, compare_offsets);
    array_each (frame, &kept->frames) {
        /* A gap of one bare header is a mark of a sync or a watermark, and not worth a call. */
        if (frame->offset > start + FRAME_FIXED_HEADER_SIZE &&
            storage_erase(&store->storage, name.text, start, frame->offset - start, err))
            return -1;
        start = (uint64_t)frame->offset + frame_place_room(frame);
    }
    return 0;
}

/* Returns 1 if there may be more, 0, or -1. */
static int scrub_one_segment(struct store *store, struct error *err)
{
    struct stream_index kept = {};

    catalog_begin(store->catalog, TO_READ);
    uint64_t segment = catalog_find_segment_to_scrub(store->catalog);

    catalog_list_kept_frames(store->catalog, segment, &kept);
    int status = catalog_end(store->catalog, err);

    if (!status && segment && !(status = erase_around(store, segment, &kept, err))) {
        catalog_begin(store->catalog, TO_WRITE);
        catalog_note_scrubbed(store->catalog, segment);
        status = catalog_end(store->catalog, err);
        store->wants_purge = true;
    }
    free(kept.frames.items);
    return status ? -1 : segment != 0;
}

int store_lock_journal(const struct store *store, int operation)
{
    char *path = storage_path(&store->storage, JOURNAL_FOLDER);
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    free(path);
    if (fd < 0 || flock(fd, operation) == 0)
        return fd;
    close(fd);
    return -1;
}

void store_scrub(struct store *store)
{
    if (store_is_shared(store)) /* cluster_repack() does it, in a worker */
        return;
    int lock = store_lock_journal(store, LOCK_EX | LOCK_NB), more;
    int64_t deadline_ms = clock_steady_ms() + SCRUB_SLICE_MS;
    struct error err;

    store->wants_scrub = true;
    if (lock < 0)
        return;
    while ((more = scrub_one_segment(store, &err)) > 0 && clock_steady_ms() < deadline_ms)
        continue;
    store->wants_scrub = more != 0;
    if (more < 0)
        log_error("deleted traces are still in the journal", &err);
    close(lock);
}

static void keep_reserve(struct store *store)
{
    if (store->has_reserve || storage_free_bytes(&store->storage) < 4 * RESERVE_BYTES)
        return;
    char *path = storage_path(&store->storage, RESERVE);
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

    store->has_reserve = fd >= 0 && posix_fallocate(fd, 0, RESERVE_BYTES) == 0;
    if (fd >= 0)
        close(fd);
    free(path);
}

void store_tidy(struct store *store)
{
    if (store_is_shared(store))
        return;
    if (store->wants_scrub)
        store_scrub(store);
    store->wants_purge = store->wants_purge && !catalog_purge(store->catalog);
    keep_reserve(store);
}

static int delete_traces(struct store *store, const uint64_t *ids, size_t count, struct error *err)
{
    catalog_begin(store->catalog, TO_WRITE_DURABLY);
    for (size_t i = 0; i < count; i++)
        catalog_delete_trace(store->catalog, ids[i]);
    return catalog_end(store->catalog, err);
}

int store_delete_traces(struct store *store, const uint64_t *ids, size_t count, struct error *err)
{
    store->wants_seal = true;
    if (delete_traces(store, ids, count, err) == 0)
        return 0;
    if (err->code != E_NO_SPACE || store_is_shared(store) ||
        storage_remove(&store->storage, RESERVE, err))
        return -1;
    store->has_reserve = false;
    return delete_traces(store, ids, count, err);
}

int64_t store_unsealed_bytes(const struct store *store, uint64_t trace)
{
    const struct trace_index *index = map_get(&store->open.traces, trace);

    return index ? (int64_t)index->stored_bytes : 0;
}

int store_measure(struct store *store, struct usages *usages, int64_t *total_bytes,
                  struct error *err)
{
    size_t position = 0;

    catalog_begin(store->catalog, TO_READ);
    catalog_measure(store->catalog, usages);
    for (struct map_entry *entry; (entry = map_next(&store->open.traces, &position));) {
        struct project project = catalog_project_of_trace(store->catalog, entry->key);

        if (*project.name)
            usages_find(usages, project.name)->journal_bytes +=
                store_unsealed_bytes(store, entry->key);
    }
    bool is_shared = store_is_shared(store);

    *total_bytes = is_shared ? 0 : storage_used_bytes(&store->storage, TABLES_FOLDER);
    array_each (usage, usages)
        *total_bytes += usage->table_bytes + (is_shared ? usage->journal_bytes : 0);
    return catalog_end(store->catalog, err);
}
