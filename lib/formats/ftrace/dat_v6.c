/*
 * trace.dat version 6: metadata in a fixed order, options, then a table of rings for each instance.
 */
#include "formats/ftrace/dat_parts.h"

enum { LABEL_SIZE = 10, CLOCK_TEXT_MAX_BYTES = 512 };

static bool take_label(struct reader *r, const char label[LABEL_SIZE])
{
    bool found = span_starts_with(span_of(r->next, r->left), span_of(label, LABEL_SIZE));

    read_span(r, found ? LABEL_SIZE : 0);
    return found;
}

/* Passes over the options, reading them as well if `dat` is given. */
static int walk_options(struct dat *dat, struct reader *r, struct error *err)
{
    if (!take_label(r, "options  "))
        return 0;
    for (enum dat_id id; (id = read_u16(r));) {
        struct span option = read_span(r, read_u32(r));
        struct reader fields = reader_over(option, r->order);

        if (dat && id == DAT_BUFFER) {
            uint64_t offset = read_u64(&fields);

            *array_push(&dat->instances) = (struct dat_instance){read_string(&fields), offset};
        } else if (dat && dat_read_option(dat, id, option, err)) {
            return -1;
        }
    }
    return 0;
}

/* Reads up to the options, which it checks to be whole. Fails with E_TRUNCATED if `r` is short. */
static int read_metadata(struct dat *dat, struct reader *r, bool is_all, struct error *err)
{
    dat->formats.count = 0;
    for (enum dat_id id = DAT_HEADERS; id <= DAT_TASK_NAMES; id++)
        if (dat_read_metadata(dat, id, r, err))
            return -1;
    dat->cpu_count = read_u32(r);
    struct reader ahead = *r;

    walk_options(nullptr, &ahead, err);
    if (ahead.overrun || (!is_all && ahead.left < LABEL_SIZE))
        return fail(err, E_TRUNCATED, "the capture is truncated in its options, before any event");
    return 0;
}

/* The header does not state its length, so this tries ever longer prefixes of the file. */
static int read_header(struct dat *dat, size_t offset, struct error *err)
{
    for (size_t size = MIB; size <= DAT_MAX_METADATA_BYTES; size *= 2) {
        struct span start;

        if (window_read(&dat->start, 0, size, &start, err))
            return -1;
        struct reader r = reader_over(start, dat->layout.order);
        bool is_all = start.size == dat->file->size;

        read_span(&r, offset);
        if (read_metadata(dat, &r, is_all, err) == 0) {
            int status = walk_options(dat, &r, err);

            dat->header = span_of(start.bytes, start.size - r.left);
            dat->has_latency_text = take_label(&r, "latency  ");
            return status;
        }
        if (is_all || err->code != E_TRUNCATED)
            return -1;
    }
    return fail(err, E_BAD_CAPTURE, "the header exceeds %d MiB", DAT_MAX_METADATA_BYTES >> 20);
}

static int read_ring_table(struct dat *dat, struct window *window, struct dat_instance instance,
                           struct error *err)
{
    struct span table;

    if (window_read(window, instance.offset,
                    LABEL_SIZE + 16 * dat->cpu_count + 8 + CLOCK_TEXT_MAX_BYTES, &table, err))
        return -1;
    struct reader r = reader_over(table, dat->layout.order);

    if (!take_label(&r, "flyrecord")) {
        dat->is_cut = true;
        return table.size < LABEL_SIZE ? 0 : fail(err, E_BAD_CAPTURE, "\"flyrecord\" is missing");
    }
    for (int cpu = 0; cpu < (int)dat->cpu_count; cpu++) {
        struct dat_ring ring = {dat->file, .subbuffer_size = dat->layout.size,
                                .instance = instance.name, .cpu = cpu};

        ring.offset = read_u64(&r);
        ring.size = read_u64(&r);
        if (dat_add_ring(dat, ring, err))
            return -1;
    }
    dat->is_cut |= r.overrun;
    struct span clocks = read_span(&r, read_u64(&r)); /* padding, if the writer stored none */

    if (memchr(clocks.bytes, '[', clocks.size))
        dat_read_clock(dat, clocks);
    return 0;
}

int dat_read_v6(struct dat *dat, size_t offset, struct error *err)
{
    struct window window = {.stream = dat->file};

    if (read_header(dat, offset, err))
        return -1;
    if (dat->cpu_count > DAT_MAX_RINGS)
        return fail(err, E_BAD_CAPTURE, "the header counts %u CPUs", dat->cpu_count);
    if (dat->has_latency_text || dat->file->label.content == CONTENT_FTRACE_HEADER)
        return 0;
    int status = read_ring_table(dat, &window, (struct dat_instance){"", dat->header.size}, err);

    array_each (instance, &dat->instances)
        status = status ? status : read_ring_table(dat, &window, *instance, err);
    buffer_free(&window.loaded);
    return status;
}
