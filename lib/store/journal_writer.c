#include "store/journal_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/file.h"
#include "store/segment.h"

struct journal_writer {
    const struct storage *storage;
    pthread_t thread;
    sem_t started, finished;
    int finished_fd;
    bool is_busy, is_stopping;

    /* These belong to the thread from `started` until `finished`. */
    uint64_t segment;
    uint64_t offset;
    struct buffer batch;
    int status;
    struct error failure;

    /* These always do. */
    int fd;
    uint64_t open_segment;
    uint64_t open_size;
};

static void close_segment(struct journal_writer *writer)
{
    if (writer->fd >= 0)
        close(writer->fd);
    writer->fd = -1;
}

static int open_segment(struct journal_writer *writer, const char *path, struct error *err)
{
    close_segment(writer);
    if (file_make_parents(path, err))
        return -1;
    writer->fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    writer->open_segment = writer->segment;
    if (writer->fd < 0 || ftruncate(writer->fd, (off_t)writer->offset))
        return fail_errno(err, "%s", path);
    return file_sync_name(path, err);
}

/* Lets recovery tell a torn write from damage. It is itself synced along with the next batch. */
static int mark_synced(struct journal_writer *writer)
{
    struct frame mark = {FRAME_SYNCED, .position = writer->offset + writer->batch.size};

    writer->batch.size = 0;
    frame_encode(&mark, span_of("", 0), nullptr, &writer->batch);
    writer->open_size = writer->offset = mark.position + writer->batch.size;
    return fd_write_all(writer->fd, buffer_span(&writer->batch));
}

static int append_batch(struct journal_writer *writer, struct error *err)
{
    char *path = storage_path(writer->storage, segment_name(writer->segment).text);
    bool is_open = writer->fd >= 0 && writer->open_segment == writer->segment &&
                   writer->open_size == writer->offset;
    int status = is_open ? 0 : open_segment(writer, path, err);

    if (!status && (fd_write_all(writer->fd, buffer_span(&writer->batch)) ||
                    fdatasync(writer->fd) || mark_synced(writer)))
        status = fail_errno(err, "writing the journal");
    if (status)
        close_segment(writer);
    free(path);
    return status;
}

static int write_batch(struct journal_writer *writer, struct error *err)
{
    if (!writer->storage->bucket)
        return append_batch(writer, err);
    return storage_put(writer->storage, segment_name(writer->segment).text,
                       buffer_span(&writer->batch), err);
}

static void *run(void *argument)
{
    struct journal_writer *writer = argument;

    while (TEMP_FAILURE_RETRY(sem_wait(&writer->started)) == 0 && !writer->is_stopping) {
        writer->status = writer->batch.size ? write_batch(writer, &writer->failure) : 0;
        writer->batch.size = 0;
        eventfd_write(writer->finished_fd, 1);
        sem_post(&writer->finished);
    }
    close_segment(writer);
    return nullptr;
}

struct journal_writer *journal_writer_new(const struct storage *storage, struct error *err)
{
    struct journal_writer *writer = allocate(1, sizeof *writer);

    writer->storage = storage;
    writer->fd = -1;
    writer->finished_fd = eventfd(0, EFD_CLOEXEC);
    sem_init(&writer->started, 0, 0);
    sem_init(&writer->finished, 0, 0);
    if (writer->finished_fd >= 0 &&
        !(errno = pthread_create(&writer->thread, nullptr, run, writer)))
        return writer;
    error_set_errno(err, "starting the journal's thread");
    free(writer);
    return nullptr;
}

void journal_writer_free(struct journal_writer *writer)
{
    if (!writer)
        return;
    if (writer->is_busy)
        TEMP_FAILURE_RETRY(sem_wait(&writer->finished));
    writer->is_stopping = true;
    sem_post(&writer->started);
    pthread_join(writer->thread, nullptr);
    close(writer->finished_fd);
    buffer_free(&writer->batch);
    free(writer);
}

void journal_writer_start(struct journal_writer *writer, uint64_t segment, uint64_t offset,
                          struct buffer *batch)
{
    struct buffer empty = writer->batch;

    writer->segment = segment;
    writer->offset = offset;
    writer->batch = *batch;
    writer->is_busy = true;
    *batch = empty;
    sem_post(&writer->started);
}

int journal_writer_fd(const struct journal_writer *writer)
{
    return writer->finished_fd;
}

int journal_writer_finish(struct journal_writer *writer, uint64_t *end, struct error *err)
{
    eventfd_t count;

    TEMP_FAILURE_RETRY(sem_wait(&writer->finished));
    eventfd_read(writer->finished_fd, &count);
    writer->is_busy = false;
    *end = writer->offset;
    if (writer->status)
        *err = writer->failure;
    return writer->status;
}
