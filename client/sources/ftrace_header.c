#include "client/sources/ftrace_header.h"

#include <sys/utsname.h>

#include "base/file.h"
#include "formats/ftrace/dat.h"

struct header {
    const struct instance *instance;
    const struct event_list *events;
    struct buffer *out;
    bool failed;
    struct error *err;
};

static void put_number(struct header *header, uint64_t number, size_t size)
{
    put_uint(header->out, number, size, ORDER_NATIVE);
}

static void put_terminated(struct header *header, struct span text)
{
    put_span(header->out, text);
    put_byte(header->out, 0);
}

/* A file after its size. It takes the path. One that is not required may be missing. */
static void put_file(struct header *header, char *path, size_t size_bytes, bool is_required)
{
    size_t start = header->out->size;
    struct error ignored;

    put_number(header, 0, size_bytes);
    if (file_read(path, header->out, is_required ? header->err : &ignored) && is_required)
        header->failed = true;
    store_uint(header->out->bytes + start, header->out->size - start - size_bytes, size_bytes,
               ORDER_NATIVE);
    free(path);
}

static void put_description(struct header *header, const char *name)
{
    put_terminated(header, span_of_string(name));
    put_file(header, string_format("%s/events/%s", header->instance->path, name), 8, true);
}

static struct span system_of(const char *event)
{
    return span_of(event, strcspn(event, "/"));
}

/* Their count, and then the formats of a system's events. */
static void put_formats(struct header *header, struct span system)
{
    size_t count = 0;

    array_each (event, header->events)
        count += span_equal(system_of(*event), system);
    put_number(header, count, 4);
    array_each (event, header->events)
        if (span_equal(system_of(*event), system))
            put_file(header, string_format("%s/events/%s/format", header->instance->path, *event),
                     8, true);
}

static void put_systems(struct header *header)
{
    const struct span ftrace = span_of_string("ftrace");
    struct span previous = ftrace;
    size_t count = 0;

    put_formats(header, ftrace);
    size_t count_at = header->out->size;

    put_number(header, 0, 4);
    array_each (event, header->events) {
        if (span_equal(system_of(*event), previous) || span_equal(system_of(*event), ftrace))
            continue;
        put_terminated(header, previous = system_of(*event));
        put_formats(header, previous);
        count++;
    }
    store_uint(header->out->bytes + count_at, count, 4, ORDER_NATIVE);
}

static void put_option(struct header *header, enum dat_id id, const char *text)
{
    put_number(header, id, 2);
    put_number(header, strlen(text) + 1, 4);
    put_terminated(header, span_of_string(text));
}

static void put_options(struct header *header)
{
    struct buffer text = {};
    struct utsname machine;

    put_terminated(header, span_of_string("options  "));
    header->failed |= instance_read(header->instance, "trace_clock", &text, header->err) != 0;
    put_option(header, DAT_CLOCK, buffer_string(&text));
    text.size = 0;
    uname(&machine);
    put_format(&text, "%s %s %s %s", machine.sysname, machine.nodename, machine.release,
               machine.machine);
    put_option(header, DAT_UNAME, buffer_string(&text));
    put_option(header, DAT_TOOL_VERSION, "tracewell " TRACEWELL_VERSION);
    put_number(header, DAT_OPTIONS, 2);
    buffer_free(&text);
}

int ftrace_header_build(const struct instance *instance, const struct subbuffer_layout *layout,
                        const struct event_list *events, struct buffer *out, struct error *err)
{
    struct header header = {instance, events, out, .err = err};

    put_terminated(&header, span_of_string(DAT_MAGIC "6"));
    put_byte(out, ORDER_NATIVE == ORDER_BIG);
    put_byte(out, layout->long_size);
    put_number(&header, layout->size, 4);
    put_description(&header, "header_page");
    put_description(&header, "header_event");
    put_systems(&header);
    put_number(&header, 0, 4); /* kallsyms has a stream of its own */
    put_file(&header, string_format("%s/printk_formats", instance->tracefs), 4, false);
    put_number(&header, 0, 8); /* and so have the task names */
    put_number(&header, instance_cpu_count(instance), 4);
    put_options(&header);
    return header.failed ? -1 : 0;
}
