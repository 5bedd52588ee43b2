#include "store/store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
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
    struct frame_place place = {frame->position, frame->plain_size, store->open.segment, offset,
                                frame_size(frame)};
    struct buffer payload = {0};
    json_t *document = NULL;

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
    uint32_t segment, failed_segment = 0;
    uint64_t end;

    for (;; failed_segment = segment) {
        catalog_begin(store->catalog, false);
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

static int compare_offsets(const void *a, const void *b)
{
    return COMPARE(((const struct frame_place *)a)->offset,
                   ((const struct frame_place *)b)->offset);
}

/* Erases all but the kept frames. Those stay where they are, so readers are not disturbed. */
static int erase_around(struct store *store, uint32_t segment, struct stream_index *kept,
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
        start = (uint64_t)frame->offset + frame->size;
    }
    return 0;
}

/* Takes the frames of deleted traces off the disk. Returns 1 if there may be more, 0, or -1. */
static int scrub_one_segment(struct store *store, struct error *err)
{
    struct stream_index kept = {0};
    uint32_t segment;

    catalog_begin(store->catalog, false);
    bool found = catalog_find_segment_to_scrub(store->catalog, &segment, &kept);
    int status = catalog_end(store->catalog, err);

    if (!status && found && !(status = erase_around(store, segment, &kept, err))) {
        catalog_begin(store->catalog, false);
        catalog_forget_deleted_extents(store->catalog, segment);
        status = catalog_end(store->catalog, err);
    }
    free(kept.frames.items);
    return status ? -1 : found;
}

static void scrub(struct store *store)
{
    struct error err;
    int more;

    while ((more = scrub_one_segment(store, &err)) > 0)
        continue;
    if (more < 0)
        log_error("deleted traces are still in the journal", &err);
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

    catalog_begin(store->catalog, seal);
    if (scan_to(store, end, apply_frame, err)) {
        catalog_abandon(store->catalog);
    } else {
        if (seal)
            catalog_add_extents(store->catalog, open);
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

/* Seals the segment that was open when the last writer stopped. Returns 1, 0 if none is, or -1. */
static int recover_segment(struct store *store, struct error *err)
{
    char *path = storage_path(&store->storage, segment_name(store->open.segment).text);
    int fd = open(path, O_RDWR | O_CLOEXEC), status = 1;
    struct stat file;
    uint64_t end;

    if (fd < 0 || fstat(fd, &file))
        status = errno == ENOENT ? 0 : fail_errno(err, "%s", path);
    else if (segment_find_end(&store->storage, store->open.segment, file.st_size, &end, err))
        status = -1;
    else if (ftruncate(fd, (off_t)end) ||
             fdatasync(fd)) /* a kill leaves writes in the page cache */
        status = fail_errno(err, "%s", path);
    else
        status = apply(store, end, true, err) ? -1 : 1;
    if (fd >= 0)
        close(fd);
    free(path);
    return status;
}

static int recover(struct store *store, struct error *err)
{
    uint64_t end;
    int more;

    catalog_begin(store->catalog, false);
    catalog_get_journal_end(store->catalog, &store->open.segment, &end);
    if (catalog_end(store->catalog, err))
        return -1;
    uint32_t first = store->open.segment;

    while ((more = recover_segment(store, err)) > 0)
        continue;
    if (more < 0)
        return fail_within(err, "recovering the journal");
    if (end && store->open.segment == first)
        return fail(err, E_DAMAGED, "%s is missing", segment_name(first).text);
    catalog_begin(store->catalog, true);
    catalog_drop_connections(store->catalog);
    if (catalog_end(store->catalog, err))
        return -1;
    scrub(store);
    return 0;
}

/*
 * A directory that others can enter, and that has other things in it, is not ours to make private.
 */
static int check_is_ours(const char *root, const char *journal, struct error *err)
{
    struct stat folder;
    bool has_others = false;

    if (stat(root, &folder) || !(folder.st_mode & 077) || access(journal, F_OK) == 0)
        return 0;
    DIR *directory = opendir(root);

    for (struct dirent *entry; directory && (entry = readdir(directory));)
        has_others |= entry->d_name[0] != '.' && strcmp(entry->d_name, "lost+found") != 0;
    if (directory)
        closedir(directory);
    return has_others ? fail(err, E_CONFLICT,
                             "%s has other files in it: name a new or empty directory", root)
                      : 0;
}

static int lock_directory(struct store *store, struct error *err)
{
    const char *root = store->storage.root;
    char *first_segment = storage_path(&store->storage, segment_name(1).text);
    char *journal = storage_path(&store->storage, "journal");
    bool failed = check_is_ours(root, journal, err) || file_make_parents(first_segment, err) ||
                  file_sync_name(journal, err) || file_sync_name(root, err);

    free(first_segment);
    free(journal);
    if (failed)
        return -1;
    store->lock_fd = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (store->lock_fd < 0 || fchmod(store->lock_fd, 0700))
        return fail_errno(err, "%s", root);
    if (flock(store->lock_fd, LOCK_EX | LOCK_NB))
        return fail(err, E_CONFLICT, "%s is in use by another tracewelld", root);
    return 0;
}

struct store *store_open(const char *directory, bool writable, struct error *err)
{
    struct store *store = allocate(1, sizeof *store);

    store->storage.root = directory;
    store->lock_fd = -1;
    if ((writable && lock_directory(store, err)) ||
        !(store->catalog = catalog_open(directory, writable, err)) ||
        (writable &&
         (recover(store, err) || !(store->journal = journal_writer_new(&store->storage, err))))) {
        store_close(store);
        return NULL;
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
    journal_writer_start(store->journal, store->open.segment, store->open.end, &store->pending);
}

int store_commit_fd(const struct store *store)
{
    return journal_writer_fd(store->journal);
}

int store_finish_commit(struct store *store, struct error *err)
{
    uint64_t end;
    int status = journal_writer_finish(store->journal, &end, err);
    bool seal = end >= SEGMENT_BYTES || (store->will_seal && end);

    store->is_committing = false;
    if (!status && (seal || end > store->open.end))
        status = apply(store, end, seal, err);
    if (status)
        store->pending.size = 0;
    if (store->will_seal)
        scrub(store);
    return status;
}

int store_delete_trace(struct store *store, uint64_t id, struct error *err)
{
    store->wants_seal = true;
    catalog_begin(store->catalog, true);
    catalog_delete_trace(store->catalog, id);
    return catalog_end(store->catalog, err);
}
