#include "client/sources/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "client/progress.h"
#include "client/uplink.h"
#include "formats/format.h"
#include "pack/packer.h"

enum { WINDOW_BYTES = 24 << 20 };

struct source {
    const char *path;
    int fd;
    bool is_named_file; /* as opposed to a pipe, or a file that others may have read from */
    struct stat status;
    uint64_t read_bytes;
};

static ssize_t read_source(void *context, void *bytes, size_t size, struct error *err)
{
    struct source *source = context;
    ssize_t got = TEMP_FAILURE_RETRY(read(source->fd, bytes, size));

    source->read_bytes += MAX(got, 0);
    return got < 0 ? fail_errno(err, "reading") : got;
}

/* The same for the same version of the same file, sent with the same description. */
static json_t *make_key(const struct source *source, const json_t *description)
{
    const struct stat *file = &source->status;
    uint64_t identity[] = {file->st_dev,         file->st_ino,          file->st_size,
                           file->st_mtim.tv_sec, file->st_mtim.tv_nsec, file->st_ctim.tv_sec,
                           file->st_ctim.tv_nsec};
    char host[HOST_NAME_MAX + 1] = "";
    struct buffer all = {0};

    if (!source->is_named_file)
        arc4random_buf(identity, sizeof identity);
    gethostname(host, sizeof host - 1);
    put_bytes(&all, identity, sizeof identity);
    put_string(&all, host);
    put_json(&all, description, false);
    XXH128_hash_t hash = XXH3_128bits(all.bytes, all.size);

    buffer_free(&all);
    return json_sprintf("%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
}

static int check_unchanged(const struct source *source, struct error *err)
{
    struct stat now;

    if (source->is_named_file && fstat(source->fd, &now) == 0 &&
        (now.st_size != source->status.st_size ||
         now.st_mtim.tv_sec != source->status.st_mtim.tv_sec ||
         now.st_mtim.tv_nsec != source->status.st_mtim.tv_nsec))
        return fail(err, E_CONFLICT, "the file changed while it was being sent");
    return 0;
}

static int send_frames(struct source *source, struct packer *packer, struct uplink *uplink,
                       struct error *err)
{
    const json_t *opened = uplink_opened(uplink);
    struct span frame;
    int more;

    if (json_is_true(json_object_get(opened, "closed")))
        return 0;
    packer_aim(packer, uplink_trace(uplink),
               json_integer_at(json_object_get(opened, "streams"), FILE_STREAM));
    while ((more = packer_next(packer, &frame, err)) > 0) {
        uplink_send(uplink, frame);
        progress_show(basename(source->path), source->read_bytes, source->status.st_size);
        if (uplink_drain(uplink, WINDOW_BYTES, err))
            return -1;
    }
    if (more < 0 || check_unchanged(source, err))
        return -1;
    uplink_put(uplink, (struct frame){FRAME_CLOSE}, span_of("", 0));
    return uplink_drain(uplink, 0, err);
}

static int send_source(const struct remote *remote, struct source *source, enum file_choice choice,
                       json_t *description, uint64_t *trace, struct error *err)
{
    struct packer *packer = packer_new(read_source, source);
    struct uplink *uplink = NULL;
    struct span start;
    int status = packer_peek(packer, &start, err);

    if (choice == FILE_IF_CAPTURE &&
        (status ? !source->read_bytes && err->code == E_INVALID : !format_of_file(start))) {
        status = 0;
    } else if (!status) {
        json_object_set_new(description, "key", make_key(source, description));
        uplink = uplink_open(remote, description, err);
        status = uplink ? send_frames(source, packer, uplink, err) : -1;
        *trace = uplink ? uplink_trace(uplink) : 0;
    }
    uplink_free(uplink);
    packer_free(packer);
    return status;
}

int file_send(const struct remote *remote, const char *path, enum file_choice choice,
              json_t *description, uint64_t *trace, uint64_t *size_bytes, struct error *err)
{
    bool is_stdin = strcmp(path, "-") == 0;
    struct source source = {
        path,
        is_stdin ? dup(STDIN_FILENO)
                 : open(path, O_RDONLY | O_CLOEXEC | (choice == FILE_IF_CAPTURE ? O_NOFOLLOW : 0))};

    if (source.fd < 0)
        return fail_errno(err, "opening it");
    source.is_named_file =
        fstat(source.fd, &source.status) == 0 && S_ISREG(source.status.st_mode) && !is_stdin;
    int status = send_source(remote, &source, choice, description, trace, err);

    *size_bytes = source.read_bytes;
    close(source.fd);
    return status;
}
