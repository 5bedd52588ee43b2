/*
 * tracewelld backup. The copy is a data directory without tables: a snapshot of the catalog, the
 * journal up to that, and the keys. It gets its name only once it is whole and synced.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "server/access/identity.h"
#include "server/commands.h"

/* Holes stay holes. It returns -1 and sets errno. */
static int copy_content(int from, int to)
{
    off_t size = lseek(from, 0, SEEK_END), at = 0;

    while ((at = lseek(from, at, SEEK_DATA)) >= 0 && at < size) {
        off_t end = lseek(from, at, SEEK_HOLE);

        if (end < 0 || lseek(to, at, SEEK_SET) < 0 ||
            sendfile(to, from, &at, MIN(end, size) - at) < 0)
            return -1;
    }
    return size < 0 || (at < 0 && errno != ENXIO) ? -1 : ftruncate(to, size);
}

/* A file that does not exist needs no copy. */
static int copy_file(const struct storage *source, const struct storage *copy, const char *name,
                     struct error *err)
{
    char *from_path = storage_path(source, name), *to_path = storage_path(copy, name);
    int from = open(from_path, O_RDONLY | O_CLOEXEC), to = -1;
    int status = from >= 0         ? file_make_parents(to_path, err)
                 : errno == ENOENT ? 0
                                   : fail_errno(err, "%s", from_path);

    if (from >= 0 && !status &&
        ((to = open(to_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) < 0 ||
         copy_content(from, to)))
        status = fail_errno(err, "copying %s", name);
    if (from >= 0)
        close(from);
    if (to >= 0)
        close(to);
    free(from_path);
    free(to_path);
    return status;
}

/* Tells the last segment that the copy of the catalog needs. */
static int copy_catalog(struct store *store, const char *directory, uint64_t *last,
                        struct error *err)
{
    struct catalog *copy =
        catalog_copy(store->catalog, directory, err) ? nullptr : catalog_open(directory, true, err);
    uint64_t end;

    if (!copy)
        return -1;
    catalog_begin(copy, TO_WRITE_DURABLY);
    catalog_get_journal_end(copy, last, &end);
    catalog_discard_tables(copy, 0);
    json_decref(catalog_take_unused_files(copy));
    int status = catalog_end(copy, err);

    catalog_close(copy);
    return status;
}

static int fill(struct store *store, const struct storage *copy, struct error *err)
{
    int lock = store_lock_journal(store, LOCK_SH);
    uint64_t last = 0;

    if (lock < 0)
        return fail_errno(err, "locking the journal");
    int status = copy_catalog(store, copy->root, &last, err);

    for (uint64_t segment = 1; segment <= last && !status; segment++)
        status = copy_file(&store->storage, copy, segment_name(segment).text, err);
    close(lock);
    for (const char *const *name = identity_files; *name && !status; name++)
        status = copy_file(&store->storage, copy, *name, err);
    return status;
}

static int publish(const char *draft, const char *name, struct error *err)
{
    int fd = open(draft, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int status = fd < 0 || syncfs(fd) || rename(draft, name) ? fail_errno(err, "%s", name) : 0;

    if (fd >= 0)
        close(fd);
    return status ? status : file_sync_name(name, err);
}

int back_up_store(const struct settings *settings, char **operands, struct error *err)
{
    const char *name = operands[0];
    size_t size = strlen(name);

    if (settings->store.bucket_url)
        return fail(err, E_INVALID,
                    "back a cluster up with the tools of its database and its store");
    if (access(name, F_OK) == 0)
        return fail(err, E_CONFLICT, "%s exists: name a new directory", name);
    while (size && name[size - 1] == '/')
        size--;
    struct store *store = store_open(settings->store, STORE_TO_READ, err);
    char *draft = string_format("%.*s.partial", (int)size, name);
    int status = !store ? -1 : mkdir(draft, 0700) ? fail_errno(err, "%s", draft) : 0;

    if (!status && (fill(store, &(struct storage){draft}, err) || publish(draft, name, err)))
        status = fail_within(err, "%s is incomplete", draft);
    if (!status)
        printf("Backed up to %s. To restore, serve that directory or a copy of it.\n", name);
    store_close(store);
    free(draft);
    return status;
}
