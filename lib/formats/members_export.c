/* A live trace's files as a tar archive. */
#include <archive.h>
#include <archive_entry.h>

#include "formats/members.h"

static la_ssize_t on_output(struct archive *archive, void *context, const void *bytes, size_t size)
{
    struct buffer **out = context;

    if (!*out)
        return -1;
    put_bytes(*out, bytes, size);
    return (la_ssize_t)size;
}

/* The sender chose the path, and someone will unpack it: it must stay under their directory. */
static char *confine(const char *path)
{
    char *safe = string_copy(path + strspn(path, "/"));

    for (char *dots = safe; (dots = strstr(dots, ".."));)
        *dots = '_';
    return safe;
}

static int put_member(struct archive *archive, const struct member *member, struct output *output,
                      struct error *err)
{
    struct archive_entry *entry = allocated(archive_entry_new());
    char *path = confine(member->path);
    struct window window = {};
    struct span piece;

    archive_entry_set_pathname(entry, path);
    archive_entry_set_mode(entry, AE_IFREG | 0600);
    archive_entry_set_size(entry, (la_int64_t)member->size);
    int status = archive_write_header(archive, entry) < ARCHIVE_WARN
                     ? fail(err, E_INTERNAL, "%s: %s", path, archive_error_string(archive))
                     : 0;

    for (uint64_t at = 0; !status && at < member->size; at += piece.size) {
        status = member_read(&window, member, at, FRAME_USUAL_PLAIN_SIZE, &piece, err);
        archive_write_data(archive, piece.bytes, piece.size);
        status = status ? status : output_flush_if_full(output, err);
    }
    buffer_free(&window.loaded);
    archive_entry_free(entry);
    free(path);
    return status;
}

int members_export(const struct members *members, struct output *output, struct error *err)
{
    struct archive *archive = allocated(archive_write_new());
    struct buffer *out = &output->buffer;
    int status = 0;

    archive_write_set_format_gnutar(archive);
    archive_write_set_bytes_per_block(archive, 0);
    archive_write_open(archive, &out, nullptr, on_output, nullptr);
    array_each (member, &members->list)
        status = status ? status : put_member(archive, member, output, err);
    if (status) /* it would pad the file that was not finished, and look whole */
        out = nullptr;
    archive_write_free(archive);
    return status;
}
