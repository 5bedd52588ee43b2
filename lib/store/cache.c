/*
 * An object is a folder, named by a hash, with a file for each block. A file is a run of pages,
 * each a checksum and then its bytes: a reader would take a bad copy for data that is lost.
 */
#include "store/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <fts.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/file.h"
#include "store/bucket.h"

#define CACHE_FOLDER "cache"

enum {
    PAGE_BYTES = 4096,
    CHECKSUM_BYTES = 8,
    STORED_PAGE_BYTES = CHECKSUM_BYTES + PAGE_BYTES,
    PAGES_AT_ONCE = 16,
};

/* One server removes an object. This is how its bytes leave the disks of the others. */
static constexpr int64_t MAX_UNUSED_NS = 3600 * NS_PER_S;

static char *object_folder(const struct storage *storage, const char *name)
{
    char *url = string_format("%s/%s", bucket_location(storage->bucket), name);
    XXH128_hash_t hash = XXH3_128bits(url, strlen(url));

    free(url);
    return string_format("%s/" CACHE_FOLDER "/%016" PRIx64 "%016" PRIx64, storage->root,
                         hash.high64, hash.low64);
}

static char *block_path(const struct storage *storage, const char *name, uint64_t offset)
{
    char *folder = object_folder(storage, name);
    char *path = string_format("%s/%" PRIu64, folder, offset / CACHE_BLOCK_BYTES);

    free(folder);
    return path;
}

bool cache_has(const struct storage *storage, const char *name, uint64_t offset)
{
    char *path = block_path(storage, name, offset);
    bool is_there = access(path, F_OK) == 0;

    free(path);
    return is_there;
}

/* Appends what the page at the reader has of from..to, and returns its size, or 0 if it is bad. */
static size_t take_page(struct reader *pages, size_t from, size_t to, struct buffer *out)
{
    uint64_t checksum = read_u64(pages);
    struct span page = read_span(pages, MIN(PAGE_BYTES, pages->left));
    size_t skipped = from % PAGE_BYTES, size = MIN(to - from, PAGE_BYTES - skipped);

    if (page.size < skipped + size || XXH3_64bits(page.bytes, page.size) != checksum)
        return 0;
    put_bytes(out, page.bytes + skipped, size);
    return size;
}

static bool read_pages(int fd, size_t from, size_t to, struct buffer *out)
{
    uint8_t stored[PAGES_AT_ONCE * STORED_PAGE_BYTES];

    while (from < to) {
        size_t first = from / PAGE_BYTES,
               count = MIN(howmany(to, PAGE_BYTES) - first, PAGES_AT_ONCE);
        ssize_t got =
            pread(fd, stored, count * STORED_PAGE_BYTES, (off_t)first * STORED_PAGE_BYTES);
        struct reader pages = reader_over(span_of(stored, MAX(got, 0)), ORDER_LITTLE);

        for (size_t size; count; count--, from += size)
            if (!(size = take_page(&pages, from, to, out)))
                return false;
    }
    return true;
}

bool cache_read(const struct storage *storage, const char *name, uint64_t offset, size_t size,
                struct buffer *out)
{
    char *path = block_path(storage, name, offset);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    size_t from = offset % CACHE_BLOCK_BYTES, size_before = out->size;

    free(path);
    if (fd < 0)
        return false;
    bool is_read = read_pages(fd, from, from + size, out);

    if (!is_read)
        out->size = size_before;
    futimens(fd, nullptr);
    close(fd);
    return is_read;
}

static void write_block(const char *path, struct span block)
{
    char *draft = string_format("%s.XXXXXX", path);
    struct buffer pages = {};
    struct error ignored;
    int fd = file_make_parents(path, &ignored) ? -1 : mkostemp(draft, O_CLOEXEC);

    buffer_reserve(&pages, howmany(block.size, PAGE_BYTES) * STORED_PAGE_BYTES);
    for (size_t at = 0; at < block.size; at += PAGE_BYTES) {
        struct span page = span_of(block.bytes + at, MIN(PAGE_BYTES, block.size - at));

        put_uint(&pages, XXH3_64bits(page.bytes, page.size), CHECKSUM_BYTES, ORDER_LITTLE);
        put_span(&pages, page);
    }
    if (fd >= 0) {
        if (fd_write_all(fd, buffer_span(&pages)) || rename(draft, path))
            unlink(draft);
        close(fd);
    }
    buffer_free(&pages);
    free(draft);
}

void cache_write(const struct storage *storage, const char *name, uint64_t offset,
                 struct span bytes)
{
    for (size_t at = 0; at < bytes.size; at += CACHE_BLOCK_BYTES) {
        char *path = block_path(storage, name, offset + at);

        write_block(path, span_of(bytes.bytes + at, MIN(CACHE_BLOCK_BYTES, bytes.size - at)));
        free(path);
    }
}

void cache_forget(const struct storage *storage, const char *name)
{
    char *folder = object_folder(storage, name);
    DIR *directory = opendir(folder);

    if (directory) {
        for (struct dirent *entry; (entry = readdir(directory));)
            if (entry->d_name[0] != '.')
                // NOLINTNEXTLINE(clang-analyzer-unix.StdCLibraryFunctions): dirfd() cannot fail
                unlinkat(dirfd(directory), entry->d_name, 0);
        closedir(directory);
        rmdir(folder);
    }
    free(folder);
}

struct block {
    char *path;
    int64_t used_ns, size_bytes;
};

static int compare_newest_first(const void *a, const void *b)
{
    return COMPARE(((const struct block *)b)->used_ns, ((const struct block *)a)->used_ns);
}

/* A block is charged for its folder too, which for a small object is half of the cost. */
static struct block describe_block(const FTSENT *entry, struct arena *memory)
{
    const struct stat *file = entry->fts_statp;

    return (struct block){arena_copy(memory, entry->fts_path, entry->fts_pathlen),
                          file->st_mtim.tv_sec * NS_PER_S + file->st_mtim.tv_nsec,
                          file->st_blocks * S_BLKSIZE + file->st_blksize};
}

void cache_trim(const struct storage *storage, int64_t max_bytes)
{
    char *roots[] = {storage_path(storage, CACHE_FOLDER), nullptr};
    FTS *walk = allocated(fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, nullptr));
    int64_t oldest_ns = clock_now_ns(CLOCK_REALTIME) - MAX_UNUSED_NS, kept_bytes = 0;
    ARRAY(struct block) blocks = {};
    struct arena memory = {};

    for (FTSENT *entry; (entry = fts_read(walk));)
        if (entry->fts_level == 2 && entry->fts_info == FTS_F)
            *array_push(&blocks) = describe_block(entry, &memory);
        else if (entry->fts_level == 1 && entry->fts_info == FTS_DP)
            rmdir(entry->fts_path); /* if a write that failed has left it empty */
    array_sort(&blocks, compare_newest_first);
    array_each (block, &blocks) {
        if ((kept_bytes += block->size_bytes) <= max_bytes && block->used_ns >= oldest_ns)
            continue;
        unlink(block->path);
        *strrchr(block->path, '/') = 0;
        rmdir(block->path);
    }
    fts_close(walk);
    arena_clear(&memory);
    free(blocks.items);
    free(roots[0]);
}
