#include "formats/ctf/metadata.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdckdint.h>

#include "formats/ctf/tsdl.h"

enum { PACKET_MAGIC = 0x75D11D57, SEPARATOR = 0x1e };

static enum byte_order order_of_packets(struct span file)
{
    return order_of_magic(file, 0, PACKET_MAGIC);
}

bool is_ctf_metadata(struct span start)
{
    return order_of_packets(start) || (start.size && *start.bytes == SEPARATOR) ||
           memmem(start.bytes, start.size, "/* CTF 1", 8);
}

/* A packet that is cut short gives what it has. */
static void unpack(struct span file, struct buffer *text)
{
    for (struct reader r = reader_over(file, order_of_packets(file));
         r.left && order_of_packets(span_of(r.next, r.left));) {
        struct reader header = r;

        read_span(&header, 24);
        size_t content_size = read_u32(&header) / 8, packet_size = read_u32(&header) / 8;

        read_span(&header, 3);
        read_span(&header, read_u8(&header) == 2 ? 8 : 1);
        size_t header_size = r.left - header.left;

        if (header.overrun || content_size < header_size || packet_size < content_size)
            return;
        put_span(text, read_span(&header, MIN(content_size - header_size, header.left)));
        read_span(&r, packet_size);
    }
}

/* Plain TSDL must start with its version, which packets have in their headers. */
void metadata_put_text(struct buffer *out, struct span packets, bool is_start)
{
    struct buffer unpacked = {};

    unpack(packets, &unpacked);
    struct span text = order_of_packets(packets) ? buffer_span(&unpacked) : packets;

    if (is_start && text.size && *text.bytes != SEPARATOR &&
        !span_starts_with(text, span_of_string("/* CTF 1.8")))
        put_string(out, "/* CTF 1.8 */\n");
    put_span(out, text);
    buffer_free(&unpacked);
}

/* jansson's integers are signed, so those of 2^63 and more are rewritten as the same bits. */
static void put_with_signed_integers(struct buffer *out, struct span text)
{
    bool is_quoted = false;

    for (struct reader r = reader_over(text, ORDER_UNKNOWN); r.left;) {
        size_t digits = 0;

        while (!is_quoted && digits < r.left && isdigit(r.next[digits]))
            digits++;
        if (digits >= 19 && out->size && !strchr("-.", out->bytes[out->size - 1])) {
            struct reader number = reader_over(read_span(&r, digits), ORDER_UNKNOWN);

            put_signed_decimal(out, (int64_t)read_digits(&number, 10));
            continue;
        }
        is_quoted ^= *r.next == '"';
        put_span(out, read_span(&r, *r.next == '\\' ? 2 : MAX(digits, 1)));
    }
}

static json_t *parse_fragments(struct span text, struct error *err)
{
    json_t *fragments = json_array();
    struct buffer record = {};

    for (struct reader r = reader_over(text, ORDER_UNKNOWN); fragments && r.left; record.size = 0) {
        read_u8(&r);
        const uint8_t *next = memchr(r.next, SEPARATOR, r.left);

        put_with_signed_integers(&record, read_span(&r, next ? (size_t)(next - r.next) : r.left));
        if (record.size > 2 &&
            json_array_append_new(fragments,
                                  json_parse_object(buffer_span(&record), "a fragment", err))) {
            err->code = E_BAD_CAPTURE;
            json_decref(fragments);
            fragments = nullptr;
        }
    }
    buffer_free(&record);
    return fragments;
}

static bool has_type(const json_t *fragment, const char *type)
{
    return json_string_at(fragment, "type") && strcmp(json_string_at(fragment, "type"), type) == 0;
}

/* With no name, the first. LTTng's count from 1970, though its TSDL does not say so. */
static void set_clock(struct metadata *metadata, struct stream_class *stream, const char *name)
{
    const char *tracer = json_string_at(metadata->environment, "tracer_name");
    json_t *clock;
    size_t index;

    stream->frequency = NS_PER_S;
    json_array_foreach (metadata->fragments, index, clock) {
        const char *id = json_string_at(clock, "id"), *origin = json_string_at(clock, "origin");
        json_t *offset = json_object_get(clock, "offset-from-origin");
        int64_t frequency = json_integer_at(clock, "frequency"),
                cycles = json_integer_at(offset, "cycles"), whole_ns;

        if (!has_type(clock, "clock-class") || (name && (!id || strcmp(id, name) != 0)))
            continue;
        stream->frequency = frequency = frequency > 0 ? frequency : NS_PER_S;
        int64_t rest = cycles % frequency, seconds = time_add(json_integer_at(offset, "seconds"),
                                                              cycles / frequency - (rest < 0));

        if (!ckd_mul(&whole_ns, seconds, NS_PER_S))
            stream->offset_ns =
                time_add(whole_ns, cycles_to_ns(rest < 0 ? rest + frequency : rest, frequency));
        stream->is_wall_clock = (origin && strcmp(origin, "unix-epoch") == 0) ||
                                (tracer && strncmp(tracer, "lttng", 5) == 0);
        return;
    }
}

static void see_only(struct compiler *compiler, json_t *visible)
{
    json_decref(compiler->visible);
    compiler->visible = json_copy(visible);
}

static bool has_column(const struct node *scope, const char *column)
{
    for (const struct node *node = scope ? scope->child : nullptr; node; node = node->next)
        if (node->column && strcmp(node->column, column) == 0)
            return true;
    return false;
}

static void add_stream(struct metadata *metadata, json_t *fragment)
{
    struct compiler *compiler = &metadata->compiler;
    struct stream_class *stream = arena_allocate(&compiler->memory, sizeof *stream);

    if (map_get(&metadata->streams, json_integer_at(fragment, "id")))
        return;
    compiler->meanings = 0;
    compiler->clock = json_string_at(fragment, "default-clock-class-id");
    stream->packet_context = compile_scope(compiler, SCOPE_PACKET_CONTEXT,
                                           json_object_get(fragment, "packet-context-field-class"));
    stream->event_header = compile_scope(
        compiler, SCOPE_EVENT_HEADER, json_object_get(fragment, "event-record-header-field-class"));
    stream->event_context =
        compile_scope(compiler, SCOPE_COMMON_CONTEXT,
                      json_object_get(fragment, "event-record-common-context-field-class"));
    metadata->lacks_task_contexts |= !has_column(stream->event_context, "context.pid") ||
                                     !has_column(stream->event_context, "context.tid");
    stream->visible = json_copy(compiler->visible);
    if (compiler->meanings & 1U << MEANS_CLOCK)
        set_clock(metadata, stream, compiler->clock);
    map_put(&metadata->streams, json_integer_at(fragment, "id"), stream);
}

static void *only_class(const struct map *classes)
{
    return classes->count == 1 ? map_next(classes, &(size_t){})->value : nullptr;
}

void *class_by_id(const struct map *classes, const struct cursor *cursor, enum meaning meaning)
{
    return cursor->meant_bits[meaning] ? map_get(classes, cursor->meant[meaning])
                                       : only_class(classes);
}

static void add_event(struct metadata *metadata, json_t *fragment)
{
    struct compiler *compiler = &metadata->compiler;
    json_t *stream_id = json_object_get(fragment, "data-stream-class-id");
    struct stream_class *stream = !stream_id && metadata->streams.count == 1
                                      ? only_class(&metadata->streams)
                                      : map_get(&metadata->streams, json_integer_value(stream_id));
    struct event_class *event = arena_allocate(&compiler->memory, sizeof *event);
    const char *name = json_string_at(fragment, "name");

    if (!stream) {
        compiler->mistake = "an event belongs to no stream";
        return;
    }
    see_only(compiler, stream->visible);
    *event =
        (struct event_class){name && *name ? name : "unnamed", .is_untimed = !stream->frequency};
    event->context = compile_scope(compiler, SCOPE_SPECIFIC_CONTEXT,
                                   json_object_get(fragment, "specific-context-field-class"));
    event->payload =
        compile_scope(compiler, SCOPE_PAYLOAD, json_object_get(fragment, "payload-field-class"));
    event->role = role_of_event(event->name);
    metadata->has_events = true;
    metadata->tells_of_tasks |= event->role != ROLE_NONE;
    map_put(&stream->events, json_integer_at(fragment, "id"), event);
}

static void add_general(struct metadata *metadata, json_t *fragment)
{
    struct compiler *compiler = &metadata->compiler;
    const char *name = json_string_at(fragment, "name"),
               *order = json_string_at(fragment, "byte-order");
    json_t *class = json_object_get(fragment, "field-class");

    if (has_type(fragment, "field-class-alias") && name)
        json_object_set(compiler->aliases, name,
                        json_is_string(class)
                            ? json_object_get(compiler->aliases, json_string_value(class))
                            : class);
    if (has_type(fragment, "preamble") && json_object_size(json_object_get(fragment, "extensions")))
        compiler->mistake = "it needs an extension of CTF 2";
    if (!has_type(fragment, "trace-class"))
        return;
    compiler->is_tsdl = json_object_get(fragment, "tsdl");
    compiler->order = !order ? ORDER_UNKNOWN : *order == 'b' ? ORDER_BIG : ORDER_LITTLE;
    metadata->environment = json_object_get(fragment, "environment");
    metadata->uid = json_string_at(fragment, "uid");
    metadata->packet_header = compile_scope(compiler, SCOPE_PACKET_HEADER,
                                            json_object_get(fragment, "packet-header-field-class"));
}

static int compile_fragments(struct metadata *metadata, struct error *err)
{
    struct compiler *compiler = &metadata->compiler;
    json_t *fragment;
    size_t index;

    compiler->aliases = json_object();
    json_array_foreach (metadata->fragments, index, fragment)
        add_general(metadata, fragment);
    json_t *of_trace = json_copy(compiler->visible);

    json_array_foreach (metadata->fragments, index, fragment) {
        if (has_type(fragment, "data-stream-class")) {
            see_only(compiler, of_trace);
            add_stream(metadata, fragment);
        }
    }
    json_decref(of_trace);
    if (!metadata->streams.count)
        add_stream(metadata, nullptr);
    json_array_foreach (metadata->fragments, index, fragment)
        if (has_type(fragment, "event-record-class"))
            add_event(metadata, fragment);
    return compiler->mistake ? fail(err, E_BAD_CAPTURE, "%s", compiler->mistake) : 0;
}

int metadata_read(struct metadata *metadata, struct span file, struct error *err)
{
    struct buffer unpacked = {};

    *metadata = (struct metadata){};
    unpack(file, &unpacked);
    struct span text = order_of_packets(file) ? buffer_span(&unpacked) : file;

    if (span_starts_with(text, span_of_string("\xef\xbb\xbf"))) /* an editor's byte order mark */
        text = span_of(text.bytes + 3, text.size - 3);
    metadata->fragments = text.size && *text.bytes == SEPARATOR ? parse_fragments(text, err)
                                                                : tsdl_translate(text, err);
    buffer_free(&unpacked);
    return metadata->fragments ? compile_fragments(metadata, err) : -1;
}

static void clear_event(void *event)
{
    event_class_clear(event);
}

static void clear_stream(void *item)
{
    struct stream_class *stream = item;

    map_clear(&stream->events, clear_event);
    json_decref(stream->visible);
}

void metadata_clear(struct metadata *metadata)
{
    map_clear(&metadata->streams, clear_stream);
    compiler_clear(&metadata->compiler);
    json_decref(metadata->fragments);
}
