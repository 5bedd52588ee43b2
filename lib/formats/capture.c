#include "formats/capture.h"

uint64_t capture_size(const struct capture *capture)
{
    uint64_t size = 0;

    array_each (stream, &capture->streams)
        size += stream->size;
    return size;
}

const struct stream *capture_find(const struct capture *capture, enum content content)
{
    array_each (stream, &capture->streams)
        if (stream->label.content == content)
            return stream;
    return nullptr;
}

/* Drops what lies before `position`. */
static void slide(struct window *window, uint64_t position)
{
    struct buffer *loaded = &window->loaded;
    uint64_t end = window->start + loaded->size;
    size_t kept = position >= window->start && position < end ? end - position : 0;

    if (kept)
        memmove(loaded->bytes, loaded->bytes + loaded->size - kept, kept);
    loaded->size = kept;
    window->start = position;
}

int window_read(struct window *window, uint64_t position, size_t size, struct span *span,
                struct error *err)
{
    const struct stream *stream = window->stream;
    struct buffer *loaded = &window->loaded;

    *span = span_of("", 0);
    if (position >= stream->size || !size)
        return 0;
    size = MIN(size, stream->size - position);
    if (position < window->start || position + size > window->start + loaded->size)
        slide(window, position);
    while (position + size > window->start + loaded->size) {
        bool is_first = !loaded->size;
        uint64_t start;

        if (stream->load(stream, window->start + loaded->size, loaded, &start, err))
            return -1;
        if (is_first)
            window->start = start;
    }
    *span = span_of(loaded->bytes + (position - window->start), size);
    return 0;
}
