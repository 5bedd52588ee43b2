#include "formats/format.h"

#include "formats/ctf/ctf.h"
#include "formats/ftrace/ftrace.h"
#include "formats/ltt/ltt.h"
#include "formats/perf/perf.h"

static const struct format *const formats[] = {&ftrace_format, &perf_format, &ltt_format,
                                               &ctf_format};

/* Files that people send by mistake. */
static const struct {
    size_t offset;
    const char *magic, *what;
} others[] = {
    {0, "# tracer:", "the text of tracefs's trace file"},
    {0, "cpus=", "the text that trace-cmd report prints"},
    {0, "version https://git-lfs", "a Git LFS pointer"},
    {0,
     "\xfd"
     "7zXZ",
     "compressed with xz, where gzip or zstd would do"},
    {0, "BZh", "compressed with bzip2, where gzip or zstd would do"},
    {0, "PK\3\4", "a zip archive"},
};

static const struct format *find_format(struct span start, const struct capture *capture)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i]->recognises(start) &&
            (!formats[i]->claims || (capture && formats[i]->claims(capture))))
            return formats[i];
    return nullptr;
}

const struct format *format_of_file(struct span start)
{
    return find_format(start, nullptr);
}

static const char *describe_other(struct span start)
{
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        struct reader r = reader_over(start, ORDER_UNKNOWN);
        struct span magic = span_of_string(others[i].magic);

        read_span(&r, others[i].offset);
        if (span_equal(read_span(&r, magic.size), magic))
            return others[i].what;
    }
    return start.size ? "of no known format" : "empty";
}

static const struct format *format_of_stream(const struct capture *capture,
                                             const struct stream *file, struct error *err)
{
    struct window window = {.stream = file};
    const struct format *format = nullptr;
    struct span start;

    if (!window_read(&window, 0, FORMAT_PROBE_BYTES, &start, err) &&
        !(format = find_format(start, capture)))
        error_set(err, E_BAD_CAPTURE,
                  "the file is %s: Tracewell reads trace.dat, perf.data and LTTng traces in tar",
                  describe_other(start));
    buffer_free(&window.loaded);
    return format;
}

const struct format *format_of_capture(const struct capture *capture, struct error *err)
{
    const struct stream *file = capture_find(capture, CONTENT_FILE);

    if (file)
        return format_of_stream(capture, file, err);
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i]->live_header && capture_find(capture, formats[i]->live_header))
            return formats[i];
    error_set(err, E_BAD_CAPTURE, "the trace is empty: it has neither a file nor a header");
    return nullptr;
}

int export_range(const struct stream *stream, uint64_t from, uint64_t to, struct output *output,
                 struct error *err)
{
    struct window window = {.stream = stream};
    struct span piece;
    int status = 0;

    for (; !status && from < MIN(to, stream->size); from += piece.size) {
        status = window_read(&window, from, MIN(to - from, FRAME_USUAL_PLAIN_SIZE), &piece, err);
        put_span(&output->buffer, piece);
        status = status ? status : output_flush_if_full(output, err);
    }
    buffer_free(&window.loaded);
    return status;
}
