#include "client/relay/lttng_trace.h"

#include <ctype.h>
#include <stdio.h>
#include <xxhash.h>

#include "formats/ctf/metadata.h"

/* Half the streams that a trace may have. A session with buffers for each process gets there. */
enum { ROOM_FILES = 4096 };

/* These leave room in a stream's name for a version. */
enum { DIRECTORY_MAX_BYTES = 140, NAME_MAX_BYTES = 100, HASH_DIGITS = 8 };

enum { METADATA_START_BYTES = 128 };

static void stream_clear(struct lttng_stream *stream)
{
    free(stream->ahead.items);
    buffer_free(&stream->text);
}

int lttng_trace_finish(struct lttng_trace *trace, struct error *err)
{
    bool is_whole = !trace->streams.count;

    array_each (stream, &trace->streams) {
        trace->cycles = MAX(trace->cycles, stream->cycles + 1);
        stream_clear(stream);
    }
    free(trace->streams.items);
    json_decref(trace->paths);
    forwarder_mark(trace->forwarder, (int64_t)MIN(trace->cycles, INT64_MAX));
    return forwarder_finish(trace->forwarder, is_whole, err);
}

/* What is too long ends in a hash, so that it stays distinct. */
static void put_escaped(struct buffer *out, struct span text, size_t most)
{
    size_t start = out->size;

    for (const uint8_t *c = text.bytes; c < text.bytes + text.size; c++)
        put_format(out, isprint(*c) && *c != '%' && *c != '~' ? "%c" : "%%%02X", *c);
    if (out->size - start <= most)
        return;
    out->size = start + most - HASH_DIGITS;
    put_format(out, "%0*x", HASH_DIGITS, (uint32_t)XXH3_64bits(text.bytes, text.size));
}

struct stream_label lttng_label(struct span directory, struct span name)
{
    struct stream_label label = {.content = CONTENT_CTF_FILE};
    struct buffer path = {};

    put_escaped(&path, directory, DIRECTORY_MAX_BYTES);
    if (path.size && path.bytes[path.size - 1] != '/')
        put_byte(&path, '/');
    put_escaped(&path, name, NAME_MAX_BYTES);
    snprintf(label.name, sizeof label.name, "%s", buffer_string(&path));
    buffer_free(&path);
    return label;
}

bool lttng_trace_takes(const struct lttng_trace *trace, const struct stream_label *label)
{
    size_t length = basename(label->name) - label->name;

    if (json_object_get(trace->paths, label->name))
        return false;
    array_each (stream, &trace->streams) {
        const char *path = stream->outlet.label.name;

        if (basename(path) == path + length && strncmp(path, label->name, length) == 0)
            return true;
    }
    return json_object_size(trace->paths) < ROOM_FILES;
}

void lttng_trace_add(struct lttng_trace *trace, uint64_t handle, struct stream_label label)
{
    trace->paths = trace->paths ? trace->paths : json_object();
    json_object_set_new(trace->paths, label.name, json_true());
    *array_push(&trace->streams) = (struct lttng_stream){
        handle, {label}, strcmp(basename(label.name), "metadata") == 0, .cycles = trace->cycles};
}

/* Takes in the news whose packets have come. Once a stream has ended, it holds nothing back. */
static void catch_up(struct lttng_trace *trace, struct lttng_stream *stream)
{
    uint64_t earliest = UINT64_MAX;
    size_t kept = 0;

    array_each (news, &stream->ahead) {
        if (news->packets > stream->received)
            stream->ahead.items[kept++] = *news;
        else
            stream->cycles = MAX(stream->cycles, news->cycles);
    }
    stream->ahead.count = kept;
    if (stream->is_closed && !kept) {
        stream_clear(stream);
        *stream = trace->streams.items[--trace->streams.count];
    }
    array_each (each, &trace->streams)
        earliest = each->is_metadata ? earliest : MIN(earliest, each->cycles);
    if (earliest <= INT64_MAX)
        trace->cycles = earliest;
    forwarder_mark(trace->forwarder, (int64_t)trace->cycles);
}

int lttng_trace_put_packet(struct lttng_trace *trace, struct lttng_stream *stream, uint64_t number,
                           struct buffer *packet, struct error *err)
{
    if (forwarder_put(trace->forwarder, &stream->outlet, packet, err))
        return -1;
    stream->received = number + 1;
    catch_up(trace, stream);
    return 0;
}

void lttng_trace_announce(struct lttng_trace *trace, struct lttng_stream *stream,
                          struct stream_news news)
{
    news.packets = stream->is_metadata ? 0 : news.packets;
    stream->announced = MAX(stream->announced, news.packets);
    stream->is_closed |= news.is_last;
    *array_push(&stream->ahead) = news;
    catch_up(trace, stream);
}

static void start_version(struct lttng_stream *stream)
{
    char *name = stream->outlet.label.name, *suffix = strchrnul(name, '~');

    snprintf(suffix, sizeof stream->outlet.label.name - (suffix - name), "~%u", ++stream->version);
    stream->outlet.position = 0;
    stream->text.size = stream->confirmed;
}

/* The daemon does not always say so first. */
static bool starts_over(const struct lttng_stream *stream, struct span packets)
{
    struct buffer text = {};

    metadata_put_text(&text, packets, true);
    bool is_start =
        span_starts_with(buffer_span(&text),
                         span_of(stream->text.bytes, MIN(stream->text.size, METADATA_START_BYTES)));

    buffer_free(&text);
    return is_start;
}

/*
 * A rotation sends all the metadata again, in other packets, so it is the text that is forwarded,
 * and only what is new of it. Text that differs has been regenerated, and replaces the file.
 */
int lttng_trace_put_metadata(struct lttng_trace *trace, struct lttng_stream *stream,
                             struct span packets, struct error *err)
{
    struct buffer text = {}, unsent = {};

    if (starts_over(stream, packets))
        stream->confirmed = 0;
    metadata_put_text(&text, packets, !stream->confirmed);
    size_t known = MIN(text.size, stream->text.size - stream->confirmed);

    if (known && memcmp(text.bytes, stream->text.bytes + stream->confirmed, known) != 0) {
        start_version(stream);
        known = 0;
    }
    if (text.size > known)
        put_bytes(&stream->text, text.bytes + known, text.size - known);
    stream->confirmed += text.size;
    buffer_free(&text);
    if (stream->text.size > METADATA_MAX_BYTES)
        return fail(err, E_LIMIT, "metadata is limited to %d MiB", METADATA_MAX_BYTES >> 20);
    if (stream->text.size > stream->outlet.position)
        put_bytes(&unsent, stream->text.bytes + stream->outlet.position,
                  stream->text.size - stream->outlet.position);
    return forwarder_put(trace->forwarder, &stream->outlet, &unsent, err);
}
