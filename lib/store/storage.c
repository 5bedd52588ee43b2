#include "store/storage.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "store/bucket.h"
#include "store/cache.h"

enum { BLOCKS_PER_REQUEST = 16, MAX_BLOCKS_AHEAD = 8 };

int storage_open(struct storage *storage, const char *root, const char *url, struct error *err)
{
    *storage = (struct storage){root};
    return url && !(storage->bucket = bucket_open(url, err)) ? -1 : 0;
}

void storage_close(struct storage *storage)
{
    bucket_close(storage->bucket);
    storage->bucket = nullptr;
}

/* A recorder's frames of one moment, one for each CPU, lie side by side and are read together. */
enum { NEAR_BYTES = 4096 };

char *storage_path(const struct storage *storage, const char *name)
{
    return string_format("%s/%s", storage->root, name);
}

static int open_object(const struct storage *storage, const char *name, int flags)
{
    char *path = storage_path(storage, name);
    int fd = open(path, flags | O_CLOEXEC, 0600);

    free(path);
    return fd;
}

static int put_file(const struct storage *storage, const char *name, struct span content,
                    struct error *err)
{
    char *path = storage_path(storage, name);
    int status = file_make_parents(path, err);

    free(path);
    if (status)
        return -1;
    int fd = open_object(storage, name, O_WRONLY | O_CREAT | O_EXCL);

    if (fd < 0)
        return fail_errno(err, "creating %s", name);
    if (fd_write_all(fd, content))
        status = fail_errno(err, "writing %s", name);
    if (close(fd) && !status)
        status = fail_errno(err, "writing %s", name);
    return status;
}

int storage_put(const struct storage *storage, const char *name, struct span content,
                struct error *err)
{
    if (!storage->bucket)
        return put_file(storage, name, content, err);
    cache_forget(storage, name);
    if (bucket_put(storage->bucket, name, content, err))
        return -1;
    cache_write(storage, name, 0, content);
    return 0;
}

static int fail_missing(const char *name, struct error *err)
{
    return fail(err, E_DAMAGED, "%s is missing or cut short", name);
}

/* A reader that has come straight through some blocks is likely to want as many again. */
static size_t blocks_to_fetch(const struct storage *storage, const char *name, uint64_t start,
                              size_t needed)
{
    size_t behind = 0, count = needed;

    while (behind < MIN(start / CACHE_BLOCK_BYTES, MAX_BLOCKS_AHEAD) &&
           cache_has(storage, name, start - (behind + 1) * CACHE_BLOCK_BYTES))
        behind++;
    while (count < behind && !cache_has(storage, name, start + count * CACHE_BLOCK_BYTES))
        count++;
    return count;
}

/* Fetches whole blocks into the cache, and appends what they have of from..to, or its start. */
static int fetch_blocks(const struct storage *storage, const char *name, uint64_t from, uint64_t to,
                        struct buffer *out, struct error *err)
{
    uint64_t start = from - from % CACHE_BLOCK_BYTES;
    size_t wanted = MIN(to - start, BLOCKS_PER_REQUEST * CACHE_BLOCK_BYTES);
    size_t count = blocks_to_fetch(storage, name, start, howmany(wanted, CACHE_BLOCK_BYTES));
    struct buffer blocks = {};
    int status = bucket_get(storage->bucket, name, start, count * CACHE_BLOCK_BYTES, &blocks, err);

    if (!status && blocks.size < wanted)
        status = fail_missing(name, err);
    if (!status) {
        cache_write(storage, name, start, buffer_span(&blocks));
        put_bytes(out, blocks.bytes + (from - start), wanted - (from - start));
    }
    buffer_free(&blocks);
    return status;
}

static int get_through_cache(const struct storage *storage, const char *name, uint64_t offset,
                             size_t size, struct buffer *out, struct error *err)
{
    size_t size_before = out->size;

    for (uint64_t at = offset, end = offset + size; at < end;
         at = offset + out->size - size_before) {
        size_t in_block = MIN(end - at, CACHE_BLOCK_BYTES - at % CACHE_BLOCK_BYTES);

        if (!cache_read(storage, name, at, in_block, out) &&
            fetch_blocks(storage, name, at, end, out, err)) {
            out->size = size_before;
            return -1;
        }
    }
    return 0;
}

/* `fd` is -1 if the object did not open. */
static int read_range(int fd, const char *name, uint64_t offset, size_t size, struct buffer *out,
                      struct error *err)
{
    if (fd >= 0 && lseek(fd, (off_t)offset, SEEK_SET) >= 0 &&
        fd_read_all(fd, buffer_reserve(out, size), size) == 0) {
        out->size += size;
        return 0;
    }
    return errno == ENOENT || errno == ENODATA ? fail_missing(name, err)
                                               : fail_errno(err, "reading %s", name);
}

int storage_get(const struct storage *storage, const char *name, uint64_t offset, size_t size,
                struct buffer *out, struct error *err)
{
    if (storage->bucket)
        return get_through_cache(storage, name, offset, size, out, err);
    int fd = open_object(storage, name, O_RDONLY),
        status = read_range(fd, name, offset, size, out, err);

    if (fd >= 0)
        close(fd);
    return status;
}

/* Returns a descriptor that stays the reader's, or -1. */
static int keep_open(const struct storage *storage, struct storage_reader *reader, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(reader->open); i++)
        if (strcmp(reader->open[i].name, name) == 0)
            return reader->open[i].fd;
    size_t slot = reader->next++ % COUNT_OF(reader->open);
    int fd = open_object(storage, name, O_RDONLY);

    if (fd >= 0) {
        if (*reader->open[slot].name)
            close(reader->open[slot].fd);
        snprintf(reader->open[slot].name, sizeof reader->open[slot].name, "%s", name);
        reader->open[slot].fd = fd;
    }
    return fd;
}

/* It gets what is at hand around an offset, which may be nothing. */
static void move_window(const struct storage *storage, struct storage_reader *reader,
                        const char *name, uint64_t offset)
{
    struct buffer *window = &reader->window;
    uint64_t start = reader->window_start = MAX(offset / NEAR_BYTES, 1) * NEAR_BYTES - NEAR_BYTES;
    size_t size = 3 * NEAR_BYTES;

    snprintf(reader->window_name, sizeof reader->window_name, "%s", name);
    window->size = 0;
    if (storage->bucket) {
        cache_read(storage, name, start, MIN(size, CACHE_BLOCK_BYTES - start % CACHE_BLOCK_BYTES),
                   window);
        return;
    }
    int fd = keep_open(storage, reader, name);
    ssize_t got = fd < 0 ? 0 : pread(fd, buffer_reserve(window, size), size, (off_t)start);

    window->size = MAX(got, 0);
}

static bool window_has(const struct storage_reader *reader, const char *name, uint64_t offset,
                       size_t size)
{
    return offset >= reader->window_start &&
           offset + size <= reader->window_start + reader->window.size &&
           strcmp(reader->window_name, name) == 0;
}

int storage_read(const struct storage *storage, struct storage_reader *reader, const char *name,
                 uint64_t offset, size_t size, struct buffer *out, struct error *err)
{
    if (size < NEAR_BYTES && !window_has(reader, name, offset, size))
        move_window(storage, reader, name, offset);
    if (window_has(reader, name, offset, size)) {
        put_bytes(out, reader->window.bytes + (offset - reader->window_start), size);
        return 0;
    }
    return storage->bucket
               ? get_through_cache(storage, name, offset, size, out, err)
               : read_range(keep_open(storage, reader, name), name, offset, size, out, err);
}

void storage_reader_clear(struct storage_reader *reader)
{
    for (size_t i = 0; i < COUNT_OF(reader->open); i++)
        if (*reader->open[i].name)
            close(reader->open[i].fd);
    buffer_free(&reader->window);
    *reader = (struct storage_reader){};
}

int storage_remove(const struct storage *storage, const char *name, struct error *err)
{
    if (storage->bucket) {
        cache_forget(storage, name);
        return bucket_remove(storage->bucket, name, err);
    }
    char *path = storage_path(storage, name);
    int status = unlink(path) && errno != ENOENT ? fail_errno(err, "removing %s", name) : 0;

    free(path);
    return status;
}

int storage_erase(const struct storage *storage, const char *name, uint64_t offset, uint64_t size,
                  struct error *err)
{
    int fd = open_object(storage, name, O_WRONLY), status = 0;

    if (fd < 0 ||
        fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)size))
        status = fail_errno(err, "erasing part of %s", name);
    if (fd >= 0)
        close(fd);
    return status;
}

/* A folder that we may not enter, such as lost+found, holds nothing of ours. */
int storage_list(const struct storage *storage, const char *folder,
                 void (*visit)(void *context, const char *name), void *context, struct error *err)
{
    if (storage->bucket)
        return bucket_list(storage->bucket, folder, visit, context, err);
    char *path = storage_path(storage, folder);
    DIR *directory = opendir(path);
    int status = 0;

    if (!directory && errno == ENOTDIR)
        visit(context, folder);
    else if (!directory && errno != ENOENT && errno != EACCES)
        status = fail_errno(err, "listing %s", folder);
    for (struct dirent *entry; directory && !status && (entry = readdir(directory));) {
        char *name = string_format("%s/%s", folder, entry->d_name);

        if (entry->d_name[0] != '.')
            status = storage_list(storage, name, visit, context, err);
        free(name);
    }
    if (directory)
        closedir(directory);
    free(path);
    return status;
}

char *storage_location(const struct storage *storage)
{
    if (storage->bucket)
        return string_copy(bucket_location(storage->bucket));
    char *path = realpath(storage->root, nullptr);

    return path ? path : string_copy(storage->root);
}

void storage_trim_cache(const struct storage *storage, int64_t max_bytes)
{
    if (storage->bucket)
        cache_trim(storage, max_bytes);
}

int64_t storage_used_bytes(const struct storage *storage, const char *except_folder)
{
    char *roots[] = {(char *)storage->root, nullptr};
    FTS *walk = allocated(fts_open(roots, FTS_LOGICAL | FTS_NOCHDIR, nullptr));
    int64_t size_bytes = 0;

    for (FTSENT *entry; (entry = fts_read(walk));) {
        if (entry->fts_level == 1 && strcmp(entry->fts_name, except_folder) == 0)
            fts_set(walk, entry, FTS_SKIP);
        else if (entry->fts_info == FTS_F)
            size_bytes += entry->fts_statp->st_blocks * S_BLKSIZE;
    }
    fts_close(walk);
    return size_bytes;
}

/* If it cannot be known, the writes will tell. */
int64_t storage_free_bytes(const struct storage *storage)
{
    struct statvfs disk;

    return storage->bucket || statvfs(storage->root, &disk) || !disk.f_blocks
               ? INT64_MAX
               : (int64_t)disk.f_bavail * (int64_t)disk.f_frsize;
}
