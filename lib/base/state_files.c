#include "base/state_files.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"

int directory_lock(const char *path, int flags)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd >= 0 && flock(fd, LOCK_EX | flags)) {
        int cause = errno;

        close(fd);
        errno = cause;
        return -1;
    }
    return fd;
}

int directory_claim(const char *path, struct error *err)
{
    char *inside = string_format("%s/file", path);
    int status = file_make_parents(inside, err), fd = status ? -1 : directory_lock(path, LOCK_NB);

    free(inside);
    if (status || fd >= 0)
        return fd;
    return errno == EWOULDBLOCK ? fail(err, E_CONFLICT, "%s is in use by another process", path)
                                : fail_errno(err, "%s", path);
}

json_t *json_load_object(const char *path, struct error *err)
{
    struct buffer text = {};
    json_t *object = nullptr;

    if (file_read(path, &text, err) == 0)
        object = json_parse_object(buffer_span(&text), path, err);
    buffer_free(&text);
    return object;
}

int json_save(const char *path, const json_t *document, struct error *err)
{
    struct buffer text = {};

    put_json(&text, document, false);
    put_byte(&text, '\n');
    int status = file_replace(path, buffer_span(&text), err);

    buffer_free(&text);
    return status;
}
