#include "client/uplink/spool.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/state_files.h"
#include "proto/frame_stream.h"

#define DESCRIPTION_FILE "description"

enum { SEGMENT_MAX_BYTES = 1 << 20, SEGMENTS_IN_SMALL_SPOOL = 32, NAME_DIGITS = 16 };

struct spool {
    char *path;
    int lock_fd;
    uint64_t max_bytes;
    _Atomic uint64_t size_bytes;
    pthread_mutex_t claiming; /* so that a new log is not taken for one that was left */
};

/* A file that is named by its offset in the log. Each ends with a checkpoint. */
struct segment {
    uint64_t start, size;
    uint64_t frames_through; /* once it has been read: the log's frames up to its end */
};

struct spool_log {
    struct spool *spool;
    char *path;
    int lock_fd, write_fd; /* the latter is the last segment's, or -1 */
    json_t *description, *checkpoint;

    ARRAY(struct segment) segments;
    uint64_t read_offset, frames_read, frames_released;
    struct buffer scratch;
};

/* Calls the function with the path of each entry, in the order of their names. */
static void visit(const char *directory, void (*function)(const char *path, void *), void *context)
{
    struct dirent **entries = nullptr;
    int count = scandir(directory, &entries, nullptr, alphasort);

    for (int i = 0; i < count; i++) {
        char *path = string_format("%s/%s", directory, entries[i]->d_name);

        if (*entries[i]->d_name != '.')
            function(path, context);
        free(path);
        free(entries[i]);
    }
    free(entries);
}

/* The size of a segment, and 0 for any other file. */
static uint64_t segment_size(const char *path)
{
    const char *name = basename(path);
    struct stat status;

    return strspn(name, "0123456789abcdef") == NAME_DIGITS && !name[NAME_DIGITS] &&
                   !stat(path, &status)
               ? status.st_size
               : 0;
}

static bool is_log(const char *path)
{
    const char *suffix = strrchr(basename(path), '.');

    return suffix && strcmp(suffix, ".spool") == 0;
}

static void count_segment(const char *path, void *spool)
{
    ((struct spool *)spool)->size_bytes += segment_size(path);
}

static void count_log(const char *path, void *spool)
{
    if (is_log(path))
        visit(path, count_segment, spool);
}

struct spool *spool_open(const char *directory, uint64_t max_bytes, struct error *err)
{
    int lock_fd = directory_claim(directory, err);

    if (lock_fd < 0)
        return nullptr;
    struct spool *spool = allocate(1, sizeof *spool);

    *spool =
        (struct spool){string_copy(directory), lock_fd, max_bytes, 0, PTHREAD_MUTEX_INITIALIZER};
    visit(directory, count_log, spool);
    return spool;
}

void spool_close(struct spool *spool)
{
    if (!spool)
        return;
    close(spool->lock_fd);
    free(spool->path);
    free(spool);
}

uint64_t spool_size(const struct spool *spool)
{
    return spool->size_bytes;
}

bool spool_is_full(const struct spool *spool)
{
    return spool->size_bytes >= spool->max_bytes;
}

static void list_log(const char *path, void *names)
{
    if (is_log(path))
        json_array_append_new(
            names, json_stringn(basename(path), strlen(basename(path)) - strlen(".spool")));
}

json_t *spool_list(const struct spool *spool)
{
    json_t *names = json_array();

    visit(spool->path, list_log, names);
    return names;
}

/* ---- A log's life ---- */

void spool_log_close(struct spool_log *log)
{
    if (!log)
        return;
    if (log->write_fd >= 0)
        close(log->write_fd);
    close(log->lock_fd);
    json_decref(log->description);
    json_decref(log->checkpoint);
    buffer_free(&log->scratch);
    free(log->segments.items);
    free(log->path);
    free(log);
}

static void remove_file(const char *path, void *spool)
{
    uint64_t size = segment_size(path);

    if (unlink(path) == 0)
        ((struct spool *)spool)->size_bytes -= size;
}

void spool_log_delete(struct spool_log *log)
{
    if (!log)
        return;
    visit(log->path, remove_file, log->spool);
    rmdir(log->path);
    spool_log_close(log);
}

static struct spool_log *claim(struct spool *spool, const char *name, bool is_new,
                               struct error *err)
{
    char *path = string_format("%s/%s.spool", spool->path, name);
    struct spool_log *log = nullptr;

    pthread_mutex_lock(&spool->claiming);
    int lock_fd = is_new && mkdir(path, 0700) ? -1 : directory_lock(path, LOCK_NB);

    if (lock_fd < 0)
        error_set_errno(err, "%s", path);
    else
        *(log = allocate(1, sizeof *log)) =
            (struct spool_log){spool, string_copy(path), lock_fd, -1};
    pthread_mutex_unlock(&spool->claiming);
    free(path);
    return log;
}

struct spool_log *spool_log_create(struct spool *spool, const char *name, const json_t *description,
                                   struct error *err)
{
    struct spool_log *log = claim(spool, name, true, err);

    if (!log)
        return nullptr;
    char *path = string_format("%s/" DESCRIPTION_FILE, log->path);

    log->description = json_deep_copy(description);
    array_push(&log->segments);
    if (json_save(path, description, err)) {
        spool_log_delete(log);
        log = nullptr;
    }
    free(path);
    return log;
}

json_t *spool_log_description(const struct spool_log *log)
{
    return log->description;
}

json_t *spool_log_checkpoint(const struct spool_log *log)
{
    return log->checkpoint;
}

static struct segment *last_segment(const struct spool_log *log)
{
    return &log->segments.items[log->segments.count - 1];
}

static uint64_t end_of(const struct segment *segment)
{
    return segment->start + segment->size;
}

/* Takes the next frame if it is whole and sound. */
static bool next_frame(struct reader *r, struct frame *frame, struct span *bytes)
{
    struct error ignored;

    if (frame_decode_header(span_of(r->next, r->left), frame, &ignored) <= 0 ||
        frame_size(frame) > r->left)
        return false;
    *bytes = read_span(r, frame_size(frame));
    return frame_verify(frame, *bytes, &ignored) == 0;
}

/* Returns the size up to the last checkpoint, which it keeps. */
static size_t find_checkpoint(struct spool_log *log, struct span content)
{
    struct reader r = reader_over(content, ORDER_UNKNOWN);
    struct span bytes, last = span_of(content.bytes, 0);
    struct frame frame;
    struct error ignored;

    while (next_frame(&r, &frame, &bytes))
        last = frame.kind == FRAME_SYNCED ? bytes : last;
    if (frame_decode_header(last, &frame, &ignored) > 0) {
        json_decref(log->checkpoint);
        log->checkpoint = frame_decode_json(&frame, last, &ignored);
    }
    return content.bytes && last.size ? last.bytes + last.size - content.bytes : 0;
}

/* A segment that does not continue the one before it follows damage, and is of no use. */
static void recover_segment(const char *path, void *context)
{
    struct spool_log *log = context;
    uint64_t size = segment_size(path), start = strtoull(basename(path), nullptr, 16);
    struct error ignored;

    if (!size)
        return;
    log->scratch.size = 0;
    if (!log->segments.count || start == end_of(last_segment(log)))
        file_read(path, &log->scratch, &ignored);
    size_t sound = find_checkpoint(log, buffer_span(&log->scratch));

    if (!sound || truncate(path, (off_t)sound)) {
        remove_file(path, log->spool);
        return;
    }
    log->spool->size_bytes -= size - sound;
    *array_push(&log->segments) = (struct segment){start, sound};
}

struct spool_log *spool_log_recover(struct spool *spool, const char *name, struct error *err)
{
    struct spool_log *log = claim(spool, name, false, err);

    if (log) {
        char *path = string_format("%s/" DESCRIPTION_FILE, log->path);

        log->description = json_load_object(path, err);
        visit(log->path, recover_segment, log);
        free(path);
    }
    if (log && log->description && log->segments.count) {
        log->read_offset = log->segments.items->start;
        return log;
    }
    spool_log_delete(log);
    error_set(err, E_NOT_FOUND, "the spool has nothing of %s", name);
    return nullptr;
}

/* ---- Writing and reading ---- */

static char *segment_path(const struct spool_log *log, uint64_t start)
{
    return string_format("%s/%0*" PRIx64, log->path, NAME_DIGITS, start);
}

static int open_segment(const struct spool_log *log, uint64_t start, int flags)
{
    char *path = segment_path(log, start);
    int fd = open(path, flags | O_CLOEXEC, 0600);

    free(path);
    return fd;
}

/* What a failed write leaves, the next one covers, or recovery drops. */
static int write_at_end(struct spool_log *log, struct span bytes, struct error *err)
{
    struct segment *segment = last_segment(log);

    if (log->write_fd < 0)
        log->write_fd = open_segment(log, segment->start, O_WRONLY | O_CREAT);
    if (log->write_fd < 0 || lseek(log->write_fd, (off_t)segment->size, SEEK_SET) < 0 ||
        fd_write_all(log->write_fd, bytes))
        return fail_errno(err, "%s", log->path);
    segment->size += bytes.size;
    log->spool->size_bytes += bytes.size;
    return 0;
}

/* The checkpoint is repeated, so that all before it may go. */
static void start_segment(struct spool_log *log, struct span checkpoint)
{
    uint64_t start = end_of(last_segment(log));
    struct error ignored;

    close(log->write_fd);
    log->write_fd = -1;
    array_push(&log->segments)->start = start;
    if (write_at_end(log, checkpoint, &ignored) == 0)
        return;
    log->segments.count--;
    if (log->write_fd >= 0)
        close(log->write_fd);
    log->write_fd = -1;
}

int spool_log_append(struct spool_log *log, struct span frames, const json_t *checkpoint,
                     struct error *err)
{
    struct buffer *bytes = &log->scratch;

    bytes->size = 0;
    put_span(bytes, frames);
    frame_encode_json((struct frame){FRAME_SYNCED}, checkpoint, bytes);
    if (write_at_end(log, buffer_span(bytes), err))
        return -1;
    if (last_segment(log)->size >=
        MIN(SEGMENT_MAX_BYTES, log->spool->max_bytes / SEGMENTS_IN_SMALL_SPOOL))
        start_segment(log, span_of(bytes->bytes + frames.size, bytes->size - frames.size));
    return 0;
}

uint64_t spool_log_unread(const struct spool_log *log)
{
    return end_of(last_segment(log)) - log->read_offset;
}

static int load_rest(struct spool_log *log, const struct segment *segment, struct error *err)
{
    size_t size = end_of(segment) - log->read_offset;
    int fd = open_segment(log, segment->start, O_RDONLY);

    log->scratch.size = 0;
    int status = fd < 0 || lseek(fd, (off_t)(log->read_offset - segment->start), SEEK_SET) < 0 ||
                         fd_read_all(fd, buffer_extend(&log->scratch, size), size)
                     ? fail(err, E_DAMAGED, "%s: %s", log->path, strerror(errno))
                     : 0;

    if (fd >= 0)
        close(fd);
    return status;
}

int spool_log_read(struct spool_log *log, uint64_t trace, struct buffer *out, struct error *err)
{
    struct segment *segment = log->segments.items;
    struct frame frame;
    struct span bytes;

    while (segment < last_segment(log) && end_of(segment) <= log->read_offset)
        segment++;
    if (load_rest(log, segment, err))
        return -1;
    for (struct reader r = reader_over(buffer_span(&log->scratch), ORDER_UNKNOWN); r.left;) {
        if (!next_frame(&r, &frame, &bytes))
            return fail(err, E_DAMAGED, "%s is damaged", log->path);
        if (frame.kind == FRAME_SYNCED)
            continue;
        put_span(out, bytes);
        frame_readdress(&frame, out->bytes + out->size - bytes.size, trace);
        log->frames_read++;
    }
    log->read_offset = end_of(segment);
    segment->frames_through = log->frames_read;
    return 0;
}

void spool_log_release(struct spool_log *log, uint64_t frame_count)
{
    struct segment *first = log->segments.items;

    log->frames_released += frame_count;
    while (log->segments.count > 1 && end_of(first) <= log->read_offset &&
           first->frames_through <= log->frames_released) {
        char *path = segment_path(log, first->start);

        remove_file(path, log->spool);
        memmove(first, first + 1, --log->segments.count * sizeof *first);
        free(path);
    }
}
