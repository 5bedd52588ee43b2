#include "client/sources/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/clock.h"
#include "client/output/progress.h"
#include "client/sources/anchor.h"
#include "client/sources/perf_pipe.h"
#include "client/symbols/survey.h"
#include "formats/members.h"
#include "formats/perf/perf.h"
#include "pack/packer.h"

enum { WINDOW_BYTES = 24 << 20, SURVEY_READ_BYTES = 256 << 10 };

struct source {
    const struct file_order *order;
    const char *path;
    int fd;
    bool is_named_file; /* as opposed to a pipe, or a file that others may have read from */
    struct stat status;
    uint64_t read_bytes;
    uint8_t head[PERF_PIPE_HEADER_SIZE]; /* read early, to learn what it is */
    size_t head_size;
    struct tar *tar; /* in place of the descriptor, or NULL */
};

static ssize_t read_source(void *context, void *bytes, size_t size, struct error *err)
{
    struct source *source = context;
    ssize_t got =
        (ssize_t)MIN(size, source->head_size - MIN(source->read_bytes, source->head_size));

    if (got)
        memcpy(bytes, source->head + source->read_bytes, got);
    else if (source->tar)
        got = tar_read(source->tar, bytes, size, err);
    else if ((got = TEMP_FAILURE_RETRY(read(source->fd, bytes, size))) < 0)
        return fail_errno(err, "reading");
    source->read_bytes += MAX(got, 0);
    return got;
}

/* The same for the same version of the same file, sent with the same description. */
static json_t *make_key(const struct source *source, const json_t *description)
{
    const struct stat *file = &source->status;
    uint64_t identity[] = {file->st_dev,         file->st_ino,          file->st_size,
                           file->st_mtim.tv_sec, file->st_mtim.tv_nsec, file->st_ctim.tv_sec,
                           file->st_ctim.tv_nsec};
    char host[HOST_NAME_MAX + 1] = "";
    struct buffer all = {};

    if (!source->is_named_file)
        arc4random_buf(identity, sizeof identity);
    gethostname(host, sizeof host - 1);
    put_bytes(&all, identity, sizeof identity);
    put_string(&all, host);
    put_string(&all, source->order->kallsyms_path ?: "");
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

static int load_plain(const struct stream *stream, uint64_t position, struct buffer *out,
                      uint64_t *start, struct error *err)
{
    ssize_t got = pread(*(int *)stream->source, buffer_reserve(out, SURVEY_READ_BYTES),
                        SURVEY_READ_BYTES, (off_t)(*start = position));

    out->size += MAX(got, 0);
    return got > 0 ? 0 : fail(err, E_IO, "the file cannot be read again");
}

static int attach_symbols(const struct source *source, int plain_fd, struct uplink *uplink,
                          struct error *err)
{
    struct stream plain = {
        .size = lseek(plain_fd, 0, SEEK_END), .load = load_plain, .source = &plain_fd};
    struct survey *survey = survey_new(source->order->remote, uplink, &plain,
                                       &source->status.st_mtim, source->order->kallsyms_path);
    struct error later;
    int status = survey_advance(survey, err);

    return survey_finish(survey, status ? &later : err) || status ? -1 : 0;
}

static int send_frames(struct source *source, struct packer *packer, struct uplink *uplink,
                       struct error *err)
{
    struct span frame;
    int more;

    packer_aim(packer, uplink_trace(uplink),
               json_integer_at(json_object_get(uplink_opened(uplink), "streams"), FILE_STREAM));
    while ((more = packer_next(packer, &frame, err)) > 0) {
        uplink_send(uplink, frame);
        progress_show(basename(source->path), source->read_bytes, source->status.st_size);
        if (uplink_drain(uplink, WINDOW_BYTES, err))
            return -1;
    }
    return more < 0 ? -1 : check_unchanged(source, err);
}

static int send_close(const struct source *source, struct packer *packer, struct uplink *uplink,
                      struct error *err)
{
    struct buffer frame = {};

    packer_put_close(packer, source->order->chosen_name, &frame);
    uplink_send(uplink, buffer_span(&frame));
    buffer_free(&frame);
    return uplink_drain(uplink, 0, err);
}

/*
 * A perf.data is read again for its symbols, from a copy if it is compressed or cannot be rewound.
 */
static int send_content(struct source *source, struct packer *packer, bool is_perf,
                        struct uplink *uplink, struct error *err)
{
    bool needs_copy = is_perf && !(source->is_named_file &&
                                   format_of_file(span_of(source->head, source->head_size)));
    FILE *copy = needs_copy ? tmpfile() : nullptr;

    if (needs_copy && !copy)
        return fail_errno(err, "making a temporary copy");
    packer_copy_to(packer, copy ? fileno(copy) : -1);
    bool failed =
        send_frames(source, packer, uplink, err) ||
        (is_perf && attach_symbols(source, copy ? fileno(copy) : source->fd, uplink, err)) ||
        send_close(source, packer, uplink, err);

    if (copy)
        fclose(copy);
    return failed ? -1 : 0;
}

static int send_whole(struct source *source, uint64_t *trace, struct error *err)
{
    const struct file_order *order = source->order;
    struct packer *packer = packer_new(read_source, source);
    struct uplink *uplink = nullptr;
    struct span start;
    int status = packer_peek(packer, &start, err);

    if (order->choice == FILE_IF_CAPTURE && (status ? !source->read_bytes && err->code == E_INVALID
                                                    : !format_of_file(start) || is_tar(start))) {
        status = 0;
    } else if (!status) {
        json_object_set_new(order->description, "key", make_key(source, order->description));
        anchor_describe(order->description, format_of_file(start),
                        source->status.st_mtim.tv_sec * NS_PER_S + source->status.st_mtim.tv_nsec);
        uplink = uplink_open(order->remote, order->description, err);
        status = uplink ? 0 : -1;
        *trace = uplink ? uplink_trace(uplink) : 0;
    }
    if (uplink && !json_is_true(json_object_get(uplink_opened(uplink), "closed")))
        status = send_content(source, packer, format_of_file(start) == &perf_format, uplink, err);
    uplink_free(uplink);
    packer_free(packer);
    return status;
}

static void carry_on(int signal_number)
{
}

/*
 * Ctrl-C reaches perf too, which then writes its last records. Only a second one ends this program.
 */
static int send_live(struct source *source, uint64_t *trace, struct error *err)
{
    const struct file_order *order = source->order;

    anchor_describe(order->description, &perf_format, clock_now_ns(CLOCK_REALTIME));
    struct uplink *uplink = uplink_open_live(order->remote, order->description, err);
    struct error later;
    int more;

    if (!uplink)
        return -1;
    sigaction(SIGINT,
              &(struct sigaction){.sa_handler = carry_on, .sa_flags = SA_RESETHAND | SA_RESTART},
              nullptr);
    struct perf_pipe *pipe =
        perf_pipe_new(order->remote, uplink, source->fd, span_of(source->head, source->head_size),
                      order->kallsyms_path);

    while ((more = perf_pipe_step(pipe, -1, err)) > 0)
        continue;
    bool failed = perf_pipe_finish(pipe, more ? &later : err) || more || uplink_close(uplink, err);

    *trace = uplink_trace(uplink);
    uplink_free(uplink);
    return failed ? -1 : 0;
}

/* A failure shows when the rest is read. */
static void read_head(struct source *source)
{
    for (ssize_t got = 1; got > 0 && source->head_size < sizeof source->head;
         source->head_size += MAX(got, 0))
        got = read(source->fd, source->head + source->head_size,
                   sizeof source->head - source->head_size);
}

int file_send(const struct file_order *order, const char *path, uint64_t *trace,
              uint64_t *size_bytes, struct error *err)
{
    bool is_stdin = strcmp(path, "-") == 0;
    struct source source = {
        order, path,
        is_stdin ? dup(STDIN_FILENO)
                 : open(path, O_RDONLY | O_CLOEXEC |
                                  (order->choice == FILE_IF_CAPTURE ? O_NOFOLLOW : 0))};

    if (source.fd < 0)
        return fail_errno(err, "opening it");
    bool is_regular = fstat(source.fd, &source.status) == 0 && S_ISREG(source.status.st_mode);

    source.is_named_file = is_regular && !is_stdin;
    read_head(&source);
    bool is_live = !is_regular && perf_is_pipe(span_of(source.head, source.head_size));
    int status = (is_live ? send_live : send_whole)(&source, trace, err);

    *size_bytes = source.read_bytes;
    close(source.fd);
    return status;
}

int file_send_tar(const struct file_order *order, struct tar *tar, uint64_t *trace,
                  uint64_t *size_bytes, struct error *err)
{
    struct source source = {order,
                            tar->root,
                            -1,
                            true,
                            {.st_ino = tar->fingerprint, .st_size = (off_t)tar->size_bytes},
                            .tar = tar};

    *size_bytes = tar->size_bytes;
    return send_whole(&source, trace, err);
}
