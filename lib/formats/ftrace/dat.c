/* The parts of trace.dat that its versions have in common. */
#include "formats/ftrace/dat_parts.h"

#include <zlib.h>

static void read_formats(struct dat *dat, const char *system, struct reader *r)
{
    for (uint32_t count = read_u32(r); count && !r->overrun; count--)
        *array_push(&dat->formats) = (struct dat_format){system, read_span(r, read_u64(r))};
}

static int read_headers(struct dat *dat, struct reader *r, struct error *err)
{
    const char *first = read_string(r);
    struct span header_page = read_span(r, read_u64(r));

    if (*first && strcmp(first, "header_page") != 0)
        return fail(err, E_BAD_CAPTURE, "header_page is not where it should be");
    read_string(r);
    dat->header_event = read_span(r, read_u64(r)); /* which no kernel has changed */
    return r->overrun ? 0 : subbuffer_layout_parse(header_page, &dat->layout, err);
}

int dat_read_metadata(struct dat *dat, enum dat_id id, struct reader *r, struct error *err)
{
    const char *what = "the event formats";

    if (id == DAT_HEADERS) {
        what = "the ring buffer's description";
        if (read_headers(dat, r, err))
            return -1;
    } else if (id == DAT_FTRACE_FORMATS) {
        read_formats(dat, "ftrace", r);
    } else if (id == DAT_EVENT_FORMATS) {
        for (uint32_t count = read_u32(r); count && !r->overrun; count--)
            read_formats(dat, read_string(r), r);
    } else if (id == DAT_KALLSYMS) {
        what = "the kernel's symbols";
        dat->kallsyms = read_span(r, read_u32(r));
    } else if (id == DAT_PRINTK) {
        what = "the printk formats";
        dat->printk_formats = read_span(r, read_u32(r));
    } else {
        what = "the task names";
        dat->task_names = read_span(r, read_u64(r));
    }
    if (r->overrun)
        return fail(err, E_TRUNCATED, "the capture is truncated in %s, before any event", what);
    return 0;
}

static const char *keep_string(struct dat *dat, struct span text)
{
    return arena_copy(&dat->memory, text.bytes, span_to_nul(text).size);
}

/* The rest of the line that starts with `label`, or NULL. */
static const char *labelled(const char *text, const char *label)
{
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += strspn(line, "\n");
        if (strncmp(line, label, strlen(label)) == 0)
            return line + strlen(label);
    }
    return nullptr;
}

static uint64_t counter(const char *text, const char *label)
{
    const char *value = labelled(text, label);

    return value ? strtoull(value, nullptr, 10) : 0;
}

/* One CPU's counters, or a heading that names the instance of those that follow. */
static void read_stats(struct dat *dat, const char *text)
{
    const char *instance = labelled(text, "Buffer: ");

    if (instance)
        dat->stats_instance = keep_string(dat, span_of(instance, strcspn(instance, "\n")));
    if (labelled(text, "CPU: ") && dat->stats.count < DAT_MAX_RINGS)
        *array_push(&dat->stats) = (struct dat_stats){
            .instance = dat->stats_instance,
            .cpu = (int)(counter(text, "CPU: ") & INT32_MAX),
            .kept = counter(text, "entries: ") + counter(text, "read events: "),
            .overwritten = counter(text, "overrun: "),
            .dropped = counter(text, "dropped events: ") + counter(text, "commit overrun: "),
        };
}

void dat_read_clock(struct dat *dat, struct span text)
{
    const char *all = keep_string(dat, text), *chosen = strchr(all, '[');
    const char *name = chosen ? chosen + 1 : all;

    if (!dat->clock && *name)
        dat->clock = keep_string(dat, span_of(name, strcspn(name, "] \n")));
}

int dat_read_option(struct dat *dat, enum dat_id id, struct span option, struct error *err)
{
    struct reader r = reader_over(option, dat->layout.order);
    struct timeline *timeline = &dat->timeline;

    switch (id) {
    case DAT_DATE: /* in microseconds */
        timeline->offset_ns += 1000 * (uint64_t)strtoull(keep_string(dat, option), nullptr, 0);
        dat->has_wall_time = true;
        break;
    case DAT_OFFSET:
        timeline->offset_ns += strtoull(keep_string(dat, option), nullptr, 0);
        break;
    case DAT_TIME_SHIFT:
        timeline_read_sync_points(timeline, &r);
        break;
    case DAT_CYCLES_TO_NS:
        timeline->cycles_multiplier = read_u32(&r);
        timeline->cycles_shift = read_u32(&r);
        r.overrun |= timeline->cycles_shift > 32;
        break;
    case DAT_CPU_STATS:
        read_stats(dat, keep_string(dat, option));
        break;
    case DAT_CLOCK:
        dat_read_clock(dat, option);
        break;
    case DAT_UNAME:
        dat->uname = keep_string(dat, option);
        break;
    case DAT_TOOL_VERSION:
        dat->tool_version = keep_string(dat, option);
        break;
    case DAT_TRACE_ID: /* forks of trace-cmd use this number and the next for other things */
        dat->trace_id = option.size == 8 ? read_u64(&r) : 0;
        break;
    case DAT_CPU_COUNT:
        dat->cpu_count = option.size == 4 && !dat->cpu_count ? read_u32(&r) : dat->cpu_count;
        break;
    default:
        break;
    }
    if (r.overrun)
        return fail(err, E_BAD_CAPTURE, "option %d, which corrects timestamps, is malformed", id);
    return 0;
}

int dat_add_ring(struct dat *dat, struct dat_ring ring, struct error *err)
{
    if (!ring.size)
        return 0;
    if (dat->rings.count == DAT_MAX_RINGS)
        return fail(err, E_BAD_CAPTURE, "a capture is limited to %d ring buffers", DAT_MAX_RINGS);
    if (ring.offset > INT64_MAX || ring.size > INT64_MAX)
        return fail(err, E_BAD_CAPTURE, "CPU %d's data is at an impossible offset", ring.cpu);
    *array_push(&dat->rings) = ring;
    return 0;
}

int dat_decompress(enum dat_compression compression, ZSTD_DCtx *decompressor, struct span packed,
                   uint8_t *plain, size_t size, struct error *err)
{
    uLongf made = size;
    bool done =
        compression == DAT_ZSTD
            ? ZSTD_decompressDCtx(decompressor, plain, size, packed.bytes, packed.size) == size
            : uncompress(plain, &made, packed.bytes, packed.size) == Z_OK && made == size;

    return done ? 0 : fail(err, E_BAD_CAPTURE, "it does not decompress to %zu bytes", size);
}

int dat_open(struct dat *dat, const struct stream *file, struct error *err)
{
    struct span start;

    *dat = (struct dat){.file = file, .start.stream = file, .stats_instance = ""};
    if (window_read(&dat->start, 0, 64, &start, err))
        return -1;
    struct reader r = reader_over(start, ORDER_UNKNOWN);
    struct span magic = read_span(&r, strlen(DAT_MAGIC));
    const char *version = read_string(&r);
    unsigned endianness = read_u8(&r);

    read_span(&r, 1 + 4); /* user space's long and the page size: header_page knows better */
    if (r.overrun)
        return fail(err, E_TRUNCATED, "the capture is truncated in its first bytes");
    if (!span_equal(magic, span_of_string(DAT_MAGIC)))
        return fail(err, E_BAD_CAPTURE, "the header lacks trace.dat's magic");
    if (strcmp(version, "6") != 0 && strcmp(version, "7") != 0)
        return fail(err, E_BAD_CAPTURE, "trace.dat version \"%s\" is not 6 or 7", version);
    if (endianness > 1)
        return fail(err, E_BAD_CAPTURE, "the byte order flag is %u, not 0 or 1", endianness);
    dat->version = *version - '0';
    dat->layout.order = endianness ? ORDER_BIG : ORDER_LITTLE;
    if ((dat->version == 6 ? dat_read_v6 : dat_read_v7)(dat, start.size - r.left, err))
        return -1;
    if (dat->has_latency_text && !dat->rings.count)
        return fail(err, E_BAD_CAPTURE, "the capture holds a latency tracer's text, not events");
    return 0;
}

int dat_read_tracing_data(struct dat *dat, struct span bytes, struct error *err)
{
    struct reader r = reader_over(bytes, ORDER_UNKNOWN);

    *dat = (struct dat){};
    read_span(&r, strlen(DAT_MAGIC));
    read_string(&r);
    dat->layout.order = r.order = read_u8(&r) ? ORDER_BIG : ORDER_LITTLE;
    read_span(&r, 1 + 4);
    for (enum dat_id id = DAT_HEADERS; id <= DAT_PRINTK; id++)
        if (dat_read_metadata(dat, id, &r, err))
            return -1;
    return 0;
}

void dat_close(struct dat *dat)
{
    free(dat->formats.items);
    free(dat->stats.items);
    free(dat->instances.items);
    free(dat->rings.items);
    timeline_clear(&dat->timeline);
    buffer_free(&dat->start.loaded);
    arena_clear(&dat->memory);
}
