#include "formats/members.h"

#include <archive.h>
#include <archive_entry.h>

enum { MAGIC_OFFSET = 257, READ_BYTES = 4096, MAX_MEMBERS = 1 << 20 };

struct source {
    struct window window;
    uint64_t position;
    struct error *err;
    bool failed;
};

bool is_tar(struct span start)
{
    return start.size >= MAGIC_OFFSET + 5 && memcmp(start.bytes + MAGIC_OFFSET, "ustar", 5) == 0;
}

static la_ssize_t read_more(struct archive *archive, void *context, const void **bytes)
{
    struct source *source = context;
    struct span piece;

    if ((source->failed =
             window_read(&source->window, source->position, READ_BYTES, &piece, source->err)))
        return -1;
    source->position += piece.size;
    *bytes = piece.bytes;
    return (la_ssize_t)piece.size;
}

static la_int64_t skip(struct archive *archive, void *context, la_int64_t size)
{
    struct source *source = context;
    uint64_t skipped = MIN((uint64_t)size, source->window.stream->size - source->position);

    source->position += skipped;
    return (la_int64_t)skipped;
}

static int add(struct members *members, const char *path, struct member member, struct error *err)
{
    if (members->list.count == MAX_MEMBERS)
        return fail(err, E_BAD_CAPTURE, "a trace is limited to %d files", MAX_MEMBERS);
    member.path = arena_copy(&members->memory, path, strlen(path));
    member.name = basename(member.path);
    if (*member.name != '.')
        *array_push(&members->list) = member;
    return 0;
}

static int read_tar(struct members *members, const struct stream *file, struct error *err)
{
    struct source source = {{file}, .err = err};
    struct archive *archive = allocated(archive_read_new());
    struct archive_entry *entry;
    int status = 0;

    archive_read_support_format_tar(archive);
    int result = archive_read_open2(archive, &source, nullptr, read_more, skip, nullptr);

    while (!status && result >= ARCHIVE_WARN &&
           (result = archive_read_next_header(archive, &entry)) >= ARCHIVE_WARN &&
           result != ARCHIVE_EOF) {
        uint64_t offset = MIN((uint64_t)archive_filter_bytes(archive, 0), file->size),
                 size = archive_entry_size(entry);
        const char *path = archive_entry_pathname(entry);

        if (archive_entry_sparse_count(entry))
            status =
                fail(err, E_BAD_CAPTURE, "the archive has a sparse file: make it without --sparse");
        else if (path && archive_entry_filetype(entry) == AE_IFREG)
            status =
                add(members, path,
                    (struct member){.stream = file, offset, MIN(size, file->size - offset)}, err);
    }
    members->is_cut = result != ARCHIVE_EOF;
    archive_read_free(archive);
    buffer_free(&source.window.loaded);
    return source.failed ? -1 : status;
}

static int compare_directories(const struct member *a, const struct member *b)
{
    int order = COMPARE(a->name - a->path, b->name - b->path);

    return order ? order : strncmp(a->path, b->path, a->name - a->path);
}

static int compare_members(const void *a, const void *b)
{
    int order = compare_directories(a, b);

    return order ? order
                 : strverscmp(((const struct member *)a)->name, ((const struct member *)b)->name);
}

/* "PATH~1" replaces "PATH", and "PATH~2" that. They are next to each other once sorted. */
static void keep_last_versions(struct members *members)
{
    size_t kept = 0;

    array_each (member, &members->list) {
        size_t length = member->name - member->path + strcspn(member->name, "~");

        member->path = arena_copy(&members->memory, member->path, length);
        member->name = basename(member->path);
        kept -= kept && strcmp(members->list.items[kept - 1].path, member->path) == 0;
        members->list.items[kept++] = *member;
    }
    members->list.count = kept;
}

int members_read(struct members *members, const struct capture *capture, struct error *err)
{
    const struct stream *file = capture_find(capture, CONTENT_FILE);

    *members = (struct members){};
    int status = file ? read_tar(members, file, err) : 0;

    array_each (stream, &capture->streams)
        if (!status && stream->label.content == CONTENT_CTF_FILE)
            status = add(members, stream->label.name,
                         (struct member){.stream = stream, .size = stream->size}, err);
    array_sort(&members->list, compare_members);
    if (!file)
        keep_last_versions(members);
    return status;
}

void members_clear(struct members *members)
{
    free(members->list.items);
    arena_clear(&members->memory);
}

void members_report_loss(const struct members *members, json_t *loss)
{
    if (members->is_cut)
        loss_add(loss, (struct loss){LOSS_TRUNCATED_CAPTURE, nullptr, TIME_UNKNOWN, TIME_UNKNOWN,
                                     .detail = "the archive ends early"});
}

const struct member *members_next_directory(const struct members *members,
                                            const struct member *first)
{
    const struct member *next = first, *end = members->list.items + members->list.count;

    while (next < end && compare_directories(first, next) == 0)
        next++;
    return next;
}

int member_read(struct window *window, const struct member *member, uint64_t position, size_t size,
                struct span *bytes, struct error *err)
{
    if (window->stream != member->stream)
        window->loaded.size = 0;
    window->stream = member->stream;
    return window_read(window, member->offset + position,
                       MIN(size, member->size - MIN(position, member->size)), bytes, err);
}
