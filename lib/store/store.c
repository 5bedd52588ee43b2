#include "store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "store/cluster/cluster.h"
#include "store/directory.h"
#include "store/journal_writer.h"

enum { SEGMENT_BYTES = 64 << 20 };

static int index_frame(void *context, const struct frame *frame, uint64_t offset, struct error *err)
{
    struct store *store = context;

    segment_index_add(&store->open, frame, offset);
    return 0;
}

/* A payload that is missing or damaged is {}: the events matter more than their labels. */
static json_t *load_document(struct store *store, const struct frame *frame, uint64_t offset,
                             struct error *err)
{
    struct frame_loader loader = {&store->storage};
    struct frame_place place = {frame->position, store->open.segment, frame->plain_size, offset,
                                frame_size(frame)};
    struct buffer payload = {};
    json_t *document = nullptr;

    if (frame_load(&loader, &place, &payload, err) == 0)
        document = json_parse_object(buffer_span(&payload), "", err) ?: json_object();
    else if (err->code == E_DAMAGED)
        document = json_object();
    buffer_free(&payload);
    frame_loader_clear(&loader);
    return document;
}

static int apply_frame(void *context, const struct frame *frame, uint64_t offset, struct error *err)
{
    struct store *store = context;

    segment_index_add(&store->open, frame, offset);
    if (frame->kind != FRAME_OPEN && frame->kind != FRAME_CLOSE)
        return 0;
    json_t *document = load_document(store, frame, offset, err);

    if (!document)
        return -1;
    if (frame->kind == FRAME_OPEN)
        catalog_add_trace(store->catalog, frame->trace, document);
    else
        store->wants_seal |= catalog_close_trace(store->catalog, frame->trace, document);
    json_decref(document);
    return 0;
}

static int scan_to(struct store *store, uint64_t end, segment_visit_fn *visit, struct error *err)
{
    struct segment_index *open = &store->open;

    if (segment_scan(&store->storage, open->segment, open->end, end, visit, store, err)) {
        segment_index_reset(open, open->segment);
        return -1;
    }
    open->end = end;
    return 0;
}

/* The open segment may be sealed and removed under the scan. Then the next snapshot will do. */
int store_begin_snapshot(struct store *store, struct error *err)
{
    uint64_t segment, failed_segment = 0;
    uint64_t end;

    for (;; failed_segment = segment) {
        catalog_begin(store->catalog, TO_READ);
        if (store_is_shared(store))
            return 0;
        catalog_get_journal_end(store->catalog, &segment, &end);
        if (segment != store->open.segment || end < store->open.end)
            segment_index_reset(&store->open, segment);
        if (scan_to(store, end, index_frame, err) == 0)
            return 0;
        catalog_abandon(store->catalog);
        if (segment == failed_segment)
            return -1;
    }
}

/*
 * Brings the catalog up to `end` of the open segment, or changes nothing. Sealing is durable
 * because a segment may be erased after it, and could not be replayed then.
 */
static int apply(struct store *store, uint64_t end, bool seal, struct error *err)
{
    struct segment_index *open = &store->open;
    uint64_t start = open->end;
    struct error ignored;

    catalog_begin(store->catalog, seal ? TO_WRITE_DURABLY : TO_WRITE);
    if (scan_to(store, end, apply_frame, err)) {
        catalog_abandon(store->catalog);
    } else {
        if (seal) {
            catalog_add_extents(store->catalog, open);
            catalog_delete_repeats(store->catalog);
        }
        catalog_set_journal_end(store->catalog, open->segment + seal, seal ? 0 : end);
        if (catalog_end(store->catalog, err) == 0) {
            if (seal)
                segment_index_reset(open, open->segment + 1);
            return 0;
        }
    }
    segment_index_reset(open, open->segment);
    if (scan_to(store, start, index_frame, &ignored)) {
        log_error("the journal cannot be read back; a restart will recover it", &ignored);
        _exit(EXIT_FAILURE);
    }
    return -1;
}

/*
 * Seals a segment that the catalog has no extents for. What precedes `whole_to` is known to have
 * been synced, so damage there is no torn write.
 */
static int recover_segment(struct store *store, uint64_t whole_to, struct error *err)
{
    char *path = storage_path(&store->storage, segment_name(store->open.segment).text);
    int fd = open(path, O_RDWR | O_CLOEXEC), status;
    struct stat file = {};
    uint64_t end = 0;

    if (fd < 0 ? errno != ENOENT : fstat(fd, &file))
        status = fail_errno(err, "%s", path);
    else
        status = segment_find_end(&store->storage, store->open.segment, file.st_size, &end, err);
    end = MAX(end, MIN(whole_to, (uint64_t)file.st_size));
    /* A kill leaves writes in the page cache. */
    if (!status && fd >= 0 && (ftruncate(fd, (off_t)end) || fdatasync(fd)))
        status = fail_errno(err, "%s", path);
    if (fd >= 0)
        close(fd);
    free(path);
    return status ? status : apply(store, end, true, err);
}

/* There is one segment to replay, unless the catalog has been lost. */
static int recover(struct store *store, struct error *err)
{
    uint64_t last, end;

    if (segment_find_last(&store->storage, &last, err))
        return -1;
    catalog_begin(store->catalog, TO_WRITE);
    catalog_get_journal_end(store->catalog, &store->open.segment, &end);
    catalog_update_tables(store->catalog);
    if (catalog_end(store->catalog, err))
        return -1;
    if (end && last < store->open.segment)
        return fail(err, E_DAMAGED, "%s is missing", segment_name(store->open.segment).text);
    for (; store->open.segment <= last; end = 0) {
        bool was_sealed = store->open.segment < last || catalog_is_new(store->catalog);

        if (recover_segment(store, was_sealed ? UINT64_MAX : end, err))
            return fail_within(err, "recovering the journal");
    }
    catalog_begin(store->catalog, TO_WRITE_DURABLY);
    catalog_drop_connections(store->catalog, 0);
    if (catalog_end(store->catalog, err))
        return -1;
    store_scrub(store);
    return 0;
}

static int open_directory(struct store *store, enum store_purpose purpose, struct error *err)
{
    const char *root = store->storage.root;

    if (purpose != STORE_TO_SERVE && !catalog_is_in(root))
        return fail(err, E_NOT_FOUND, "%s is not a server's data directory: it has no catalog",
                    root);
    if (purpose != STORE_TO_READ &&
        (store->lock_fd = directory_take(root, JOURNAL_FOLDER, err)) < 0)
        return -1;
    if (!(store->catalog = catalog_open(root, purpose != STORE_TO_READ, err)))
        return -1;
    return purpose == STORE_TO_READ ? 0 : recover(store, err);
}

static int open_cluster(struct store *store, const char *catalog_url, enum store_purpose purpose,
                        struct error *err)
{
    const char *root = store->storage.root;

    if (purpose == STORE_TO_SERVE) {
        if (catalog_is_in(root))
            return fail(err, E_CONFLICT,
                        "%s has a single server's data: 'tracewelld migrate' copies that to a"
                        " cluster, whose servers start with new directories",
                        root);
        if ((store->lock_fd = directory_take(root, "cache", err)) < 0)
            return -1;
        storage_trim_cache(&store->storage, 0);
    }
    if (!(store->catalog = catalog_connect(catalog_url, purpose >= STORE_TO_FILL, err)))
        return -1;
    return purpose == STORE_TO_SERVE ? cluster_bind(store, err) : 0;
}

struct store *store_open(struct store_address address, enum store_purpose purpose,
                         struct error *err)
{
    struct store *store = allocate(1, sizeof *store);

    store->lock_fd = -1;
    if (storage_open(&store->storage, address.directory, address.bucket_url, err) ||
        (address.catalog_url ? open_cluster(store, address.catalog_url, purpose, err)
                             : open_directory(store, purpose, err)) ||
        (purpose == STORE_TO_SERVE &&
         !(store->journal = journal_writer_new(&store->storage, err)))) {
        store_close(store);
        return nullptr;
    }
    return store;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    journal_writer_free(store->journal);
    catalog_close(store->catalog);
    segment_index_reset(&store->open, 0);
    buffer_free(&store->pending);
    shipment_free(store->shipment);
    free(store->refused_traces.items);
    storage_close(&store->storage);
    if (store->lock_fd >= 0)
        close(store->lock_fd);
    free(store);
}

void store_append(struct store *store, struct span frame)
{
    put_span(&store->pending, frame);
}

void store_start_commit(struct store *store)
{
    store->is_committing = true;
    store->will_seal = store->wants_seal;
    store->wants_seal = false;
    if (store_is_shared(store))
        cluster_start_commit(store);
    else
        journal_writer_start(store->journal, store->open.segment, store->open.end, &store->pending);
}

int store_commit_fd(const struct store *store)
{
    return journal_writer_fd(store->journal);
}

static int finish_append(struct store *store, struct error *err)
{
    uint64_t end;

    if (journal_writer_finish(store->journal, &end, err))
        return -1;
    bool seal = end >= SEGMENT_BYTES || (store->will_seal && end);

    return seal || end > store->open.end ? apply(store, end, seal, err) : 0;
}

int store_finish_commit(struct store *store, struct error *err)
{
    int status = (store_is_shared(store) ? cluster_finish_commit : finish_append)(store, err);

    store->is_committing = false;
    if (status) {
        store->pending.size = 0;
        store->wants_seal |= store->will_seal;
    }
    if (store->will_seal && !status)
        store_scrub(store);
    store->will_seal = false;
    return status;
}
