#include "client/sources/tar.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <regex.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/file.h"
#include "formats/ctf/metadata.h"
#include "formats/ltt/ltt.h"

/* What LTTng puts between a session's directory and a trace. */
#define WITHIN_SESSION "(/archives/[^/]+)?(/kernel|/ust/(uid/[^/]+/[^/]+|pid/[^/]+))?/*$"

static bool has_file(const char *directory, const char *name, bool (*recognises)(struct span))
{
    char *path = string_format("%s/%s", directory, name), start[FORMAT_PROBE_BYTES];
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    ssize_t size = fd < 0 ? 0 : read(fd, start, sizeof start);

    if (fd >= 0)
        close(fd);
    free(path);
    return size > 0 && recognises(span_of(start, size));
}

static struct tar *tar_of_trace(struct tars *tars, const FTSENT *directory)
{
    const FTSENT *top = directory;
    regmatch_t within = {directory->fts_pathlen};
    regex_t pattern;

    while (top->fts_level > FTS_ROOTLEVEL)
        top = top->fts_parent;
    if (regcomp(&pattern, WITHIN_SESSION, REG_EXTENDED) == 0) {
        if (regexec(&pattern, directory->fts_path, 1, &within, 0))
            within.rm_so = directory->fts_pathlen;
        regfree(&pattern);
    }
    int size =
        MAX(within.rm_so, top->fts_pathlen - (directory->fts_path[top->fts_pathlen - 1] == '/'));
    char *root = string_format("%.*s", size, directory->fts_path);

    array_each (tar, tars) {
        if (strcmp((*tar)->root, root) == 0) {
            free(root);
            return *tar;
        }
    }
    struct tar *tar = *array_push(tars) = allocate(1, sizeof *tar);

    *tar = (struct tar){root, .fd = -1};
    return tar;
}

bool tars_visit(struct tars *tars, FTSENT *entry)
{
    struct tar *tar = entry->fts_level > FTS_ROOTLEVEL ? entry->fts_parent->fts_pointer : nullptr;
    const struct stat *status = entry->fts_statp;

    if (entry->fts_info == FTS_D)
        entry->fts_pointer = has_file(entry->fts_path, "metadata", is_ctf_metadata) ||
                                     has_file(entry->fts_path, "metadata_0", is_ltt_channel)
                                 ? tar_of_trace(tars, entry)
                             : strcmp(entry->fts_name, "index") == 0 ? tar
                                                                     : nullptr;
    if (entry->fts_info != FTS_F || !tar || *entry->fts_name == '.')
        return false;
    uint64_t identity[] = {status->st_dev, status->st_ino, status->st_size, status->st_ctim.tv_sec,
                           status->st_ctim.tv_nsec};

    *array_push(&tar->files) = (struct tar_file){string_copy(entry->fts_path), *status};
    tar->size_bytes += status->st_size;
    tar->fingerprint = XXH3_64bits_withSeed(identity, sizeof identity, tar->fingerprint);
    return true;
}

void tars_clear(struct tars *tars)
{
    array_each (each, tars) {
        struct tar *tar = *each;

        tar->is_abandoned = true;
        archive_write_free(tar->archive);
        if (tar->fd >= 0)
            close(tar->fd);
        array_each (file, &tar->files)
            free(file->path);
        free(tar->files.items);
        free(tar->root);
        buffer_free(&tar->pending);
        free(tar);
    }
    free(tars->items);
}

static la_ssize_t on_output(struct archive *archive, void *context, const void *bytes, size_t size)
{
    struct tar *tar = context;

    if (tar->is_abandoned) /* it would pad a file that was not finished */
        return -1;
    if (bytes != tar->passing)
        put_bytes(&tar->pending, bytes, size);
    return (la_ssize_t)size;
}

/* Writes the next file's header, or the archive's end. */
static int begin_next(struct tar *tar, struct error *err)
{
    if (!tar->archive) {
        tar->archive = allocated(archive_write_new());
        archive_write_set_format_gnutar(tar->archive);
        archive_write_set_bytes_per_block(tar->archive, 0);
        archive_write_open(tar->archive, tar, nullptr, on_output, nullptr);
    }
    if (tar->next_file++ == tar->files.count)
        return archive_write_close(tar->archive) ? fail(err, E_INTERNAL, "ending the archive") : 0;
    const struct tar_file *file = &tar->files.items[tar->next_file - 1];

    if (tar->fd >= 0)
        close(tar->fd);
    if ((tar->fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW)) < 0)
        return fail_errno(err, "%s", file->path);
    struct archive_entry *entry = allocated(archive_entry_new());
    const char *name = file->path + strlen(tar->root);

    archive_entry_set_pathname(entry, name + strspn(name, "/"));
    archive_entry_set_mode(entry, AE_IFREG | 0600);
    archive_entry_set_size(entry, file->status.st_size);
    archive_entry_set_mtime(entry, file->status.st_mtime, 0);
    int result = archive_write_header(tar->archive, entry);

    archive_entry_free(entry);
    tar->left = file->status.st_size;
    return result < ARCHIVE_WARN
               ? fail(err, E_IO, "%s: %s", file->path, archive_error_string(tar->archive))
               : 0;
}

ssize_t tar_read(void *context, void *bytes, size_t size, struct error *err)
{
    struct tar *tar = context;

    if (tar->pending_used == tar->pending.size && !tar->left &&
        tar->next_file <= tar->files.count) {
        tar->pending_used = tar->pending.size = 0;
        if (begin_next(tar, err))
            return -1;
    }
    if (tar->pending_used < tar->pending.size) {
        size = MIN(size, tar->pending.size - tar->pending_used);
        memcpy(bytes, tar->pending.bytes + tar->pending_used, size);
        tar->pending_used += size;
        return (ssize_t)size;
    }
    if (!(size = MIN(size, tar->left)))
        return 0;
    if (fd_read_all(tar->fd, bytes, size))
        return fail_errno(err, "%s", tar->files.items[tar->next_file - 1].path);
    tar->left -= size;
    return archive_write_data(tar->archive, tar->passing = bytes, size);
}
