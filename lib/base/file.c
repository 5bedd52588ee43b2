#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

int file_read(const char *path, struct buffer *out, struct error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size;

    if (fd < 0)
        return fail_errno(err, "%s", path);
    while ((size = TEMP_FAILURE_RETRY(read(fd, buffer_reserve(out, 64 * KIB), 64 * KIB))) > 0)
        out->size += size;
    int status = size < 0 ? fail_errno(err, "%s", path) : 0;

    close(fd);
    return status;
}

int file_replace(const char *path, struct span content, struct error *err)
{
    char *draft = string_format("%s.XXXXXX", path);
    int fd = mkostemp(draft, O_CLOEXEC), status = 0;

    if (fd < 0 || fd_write_all(fd, content) || fsync(fd) || rename(draft, path)) {
        status = fail_errno(err, "%s", path);
        unlink(draft);
    }
    if (fd >= 0)
        close(fd);
    free(draft);
    return status ? status : file_sync_name(path, err);
}

int file_make_parents(const char *path, struct error *err)
{
    char *copy = string_copy(path), *parent = dirname(copy);
    int status = 0;

    if (mkdir(parent, 0700) && errno != EEXIST) {
        if (errno == ENOENT && file_make_parents(parent, err))
            status = -1;
        else if (mkdir(parent, 0700) && errno != EEXIST)
            status = fail_errno(err, "%s", parent);
    }
    free(copy);
    return status;
}

int file_sync_name(const char *path, struct error *err)
{
    char *copy = string_copy(path), *parent = dirname(copy);
    int fd = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int status = fd < 0 || fsync(fd) ? fail_errno(err, "%s", parent) : 0;

    if (fd >= 0)
        close(fd);
    free(copy);
    return status;
}

int fd_write_all(int fd, struct span span)
{
    for (size_t done = 0; done < span.size;) {
        ssize_t size = TEMP_FAILURE_RETRY(write(fd, span.bytes + done, span.size - done));

        if (size < 0)
            return -1;
        done += size;
    }
    return 0;
}

int fd_read_all(int fd, void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, (char *)bytes + done, size - done));

        if (got == 0)
            errno = ENODATA;
        if (got <= 0)
            return -1;
        done += got;
    }
    return 0;
}
