#include "client/remote/download.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "client/cli/signals.h"
#include "client/output/progress.h"

struct download {
    const char *path;
    int fd;
    uint64_t size;
};

static char draft_path[PATH_MAX];

static void remove_draft_and_die(int signal_number)
{
    unlink(draft_path);
    raise(signal_number);
}

static int write_with_progress(void *context, struct span bytes, struct error *err)
{
    struct download *download = context;

    progress_show(download->path, download->size += bytes.size, 0);
    return fd_write_all(download->fd, bytes) ? fail_errno(err, "%s", download->path) : 0;
}

static int fill_draft(struct api *api, const struct api_request *request, struct download *download,
                      struct error *err)
{
    struct api_patience patience = {};

    while (api_try(api, request, write_with_progress, download, err)) {
        if (!api_pause(api, &patience, err))
            return -1;
        if (ftruncate(download->fd, 0) || lseek(download->fd, 0, SEEK_SET))
            return fail_errno(err, "%s", download->path);
        download->size = 0;
    }
    return 0;
}

/* A link stays, and the file that it points to is replaced. */
static int replace(struct api *api, struct api_request request, const char *path, struct error *err)
{
    char *target = realpath(path, nullptr) ?: string_copy(path);

    snprintf(draft_path, sizeof draft_path, "%.*s.tracewell-XXXXXX",
             (int)(basename(target) - target), target);
    catch_ending_signals(remove_draft_and_die, SA_RESETHAND);
    struct download download = {path, mkostemp(draft_path, O_CLOEXEC)};
    int status =
        download.fd < 0 ? fail_errno(err, "%s", path) : fill_draft(api, &request, &download, err);

    if (download.fd >= 0) {
        if ((close(download.fd) || (!status && rename(draft_path, target))) && !status)
            status = fail_errno(err, "%s", path);
        if (status)
            unlink(draft_path);
    }
    buffer_free(&request.target);
    free(target);
    return status;
}

static int pour(struct api *api, struct api_request request, const char *path, struct error *err)
{
    struct download download = {path, open(path, O_WRONLY | O_APPEND | O_CLOEXEC)};

    if (download.fd < 0) {
        buffer_free(&request.target);
        return fail_errno(err, "%s", path);
    }
    int status = api_stream(api, request, write_with_progress, &download, err);

    close(download.fd);
    return status;
}

/* /dev/stdout and /dev/fd/N may lead to a regular file, which the shell has open. */
int api_download(struct api *api, struct api_request request, const char *path, struct error *err)
{
    struct stat existing;
    bool is_special = strcmp(path, "/dev/stdout") == 0 ||
                      span_starts_with(span_of_string(path), span_of_string("/dev/fd/")) ||
                      (stat(path, &existing) == 0 && !S_ISREG(existing.st_mode));
    int status = (is_special ? pour : replace)(api, request, path, err);

    progress_clear();
    return status;
}
