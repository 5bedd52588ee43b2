#include "formats/ftrace/dat_write.h"

enum { SHORT_EVENT_MAX_BYTES = 4 * (TYPE_PADDING - 1) };

static void put_sized(struct buffer *out, struct span bytes, size_t width, enum byte_order order)
{
    put_uint(out, bytes.size, width, order);
    put_span(out, bytes);
}

static void put_ring_description(const struct dat *dat, const struct subbuffer_layout *layout,
                                 struct buffer *out)
{
    char *page =
        string_format("\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
                      "\tfield: local_t commit;\toffset:8;\tsize:%zu;\tsigned:1;\n"
                      "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
                      "\tfield: char data;\toffset:%zu;\tsize:%zu;\tsigned:1;\n",
                      layout->long_size, layout->data_offset, layout->size - layout->data_offset);

    put_bytes(out, DAT_MAGIC "6", sizeof DAT_MAGIC "6");
    put_byte(out, layout->order == ORDER_BIG);
    put_byte(out, layout->long_size);
    put_uint(out, layout->size, 4, layout->order);
    put_bytes(out, "header_page", sizeof "header_page");
    put_sized(out, span_of_string(page), 8, layout->order);
    put_bytes(out, "header_event", sizeof "header_event");
    put_sized(out, dat->header_event, 8, layout->order);
    free(page);
}

/* Writes the run of one system's formats that starts at `first`. Returns where it ends. */
static size_t put_system(const struct dat *dat, size_t first, const char *system,
                         struct buffer *out)
{
    size_t end = first;

    while (end < dat->formats.count && strcmp(dat->formats.items[end].system, system) == 0)
        end++;
    put_uint(out, end - first, 4, dat->layout.order);
    for (size_t i = first; i < end; i++)
        put_sized(out, dat->formats.items[i].text, 8, dat->layout.order);
    return end;
}

static void put_formats(const struct dat *dat, struct buffer *out)
{
    size_t next = put_system(dat, 0, "ftrace", out), count_at = out->size;
    uint32_t count = 0;

    for (buffer_extend(out, 4); next < dat->formats.count; count++) {
        const char *system = dat->formats.items[next].system;

        put_bytes(out, system, strlen(system) + 1);
        next = put_system(dat, next, system, out);
    }
    store_uint(out->bytes + count_at, count, 4, dat->layout.order);
}

void dat_put_option(struct buffer *out, const struct dat *dat, enum dat_id id, const char *text)
{
    put_uint(out, id, 2, dat->layout.order);
    put_sized(out, span_of(text, strlen(text) + 1), 4, dat->layout.order);
}

void dat_put_header(struct buffer *out, const struct dat *dat,
                    const struct subbuffer_layout *layout, uint32_t cpu_count,
                    struct span task_names)
{
    put_ring_description(dat, layout, out);
    put_formats(dat, out);
    put_sized(out, dat->kallsyms, 4, layout->order);
    put_sized(out, dat->printk_formats, 4, layout->order);
    put_sized(out, task_names, 8, layout->order);
    put_uint(out, cpu_count, 4, layout->order);
    put_bytes(out, "options  ", sizeof "options  ");
    if (dat->uname)
        dat_put_option(out, dat, DAT_UNAME, dat->uname);
    if (dat->has_wall_time)
        dat_put_option(out, dat, DAT_DATE, "0x0");
}

void dat_put_ring_table(struct buffer *out, const struct ring_table *table, uint64_t offset)
{
    enum byte_order order = table->layout.order;
    char *clock = string_format("[%s]", table->clock ? table->clock : "local");
    uint64_t end =
        offset + sizeof "flyrecord" + UINT64_C(16) * table->cpu_count + 8 + strlen(clock);
    uint64_t first = roundup(end, table->layout.size), next = first;

    put_bytes(out, "flyrecord", sizeof "flyrecord");
    for (uint32_t cpu = 0; cpu < table->cpu_count; next += table->sizes[cpu++]) {
        put_uint(out, next, 8, order);
        put_uint(out, table->sizes[cpu], 8, order);
    }
    put_uint(out, strlen(clock), 8, order);
    put_string(out, clock);
    put_repeated(out, 0, first - end);
    free(clock);
}

static uint8_t *last_page(const struct ring_writer *writer)
{
    return writer->pages.bytes + writer->pages.size - writer->layout.size;
}

static size_t room_of(const struct ring_writer *writer)
{
    return writer->layout.size - writer->layout.data_offset - writer->used;
}

/* As in the kernel, the count of lost events is there only if it fits. */
static void close_page(struct ring_writer *writer)
{
    const struct subbuffer_layout *layout = &writer->layout;
    uint8_t *page = last_page(writer);
    uint64_t commit = writer->used | (writer->page_follows_loss ? COMMIT_FOLLOWS_LOSS : 0);

    if (writer->page_lost_count && room_of(writer) >= layout->long_size) {
        commit |= COMMIT_LOST_COUNT_STORED;
        store_uint(page + layout->data_offset + writer->used, writer->page_lost_count,
                   layout->long_size, layout->order);
    }
    store_uint(page + 8, commit, layout->long_size, layout->order);
}

static void open_page(struct ring_writer *writer, uint64_t time)
{
    if (writer->pages.size)
        close_page(writer);
    put_repeated(&writer->pages, 0, writer->layout.size);
    store_uint(last_page(writer), time, 8, writer->layout.order);
    *writer = (struct ring_writer){writer->layout, writer->pages, .time = time,
                                   .page_follows_loss = writer->has_loss,
                                   .page_lost_count = writer->lost_count};
}

static uint8_t *take_room(struct ring_writer *writer, size_t size)
{
    writer->used += size;
    return last_page(writer) + writer->layout.data_offset + writer->used - size;
}

static void put_word(struct ring_writer *writer, uint32_t word)
{
    store_uint(take_room(writer, 4), word, 4, writer->layout.order);
}

static void put_entry(struct ring_writer *writer, uint32_t type, uint32_t delta)
{
    put_word(writer, writer->layout.order == ORDER_BIG ? type << DELTA_BITS | delta
                                                       : delta << TYPE_BITS | type);
}

void ring_writer_add(struct ring_writer *writer, uint64_t time, struct span payload)
{
    bool is_long = payload.size > SHORT_EVENT_MAX_BYTES;
    size_t most = 8 + 8 + payload.size + (writer->page_lost_count ? 8 : 0);

    if (!writer->pages.size || writer->has_loss || (time - writer->time) >> STAMP_BITS ||
        most > room_of(writer))
        open_page(writer, time);
    uint64_t delta = time - writer->time;

    if (delta >> DELTA_BITS) {
        put_entry(writer, TYPE_TIME_EXTEND, delta % (1U << DELTA_BITS));
        put_word(writer, delta >> DELTA_BITS);
        delta = 0;
    }
    put_entry(writer, is_long ? TYPE_LONG_EVENT : payload.size / 4, delta);
    if (is_long)
        put_word(writer, payload.size + 4);
    memcpy(take_room(writer, payload.size), payload.bytes, payload.size);
    writer->time = time;
}

void ring_writer_lose(struct ring_writer *writer, uint64_t count)
{
    bool is_known = count && (!writer->has_loss || writer->lost_count);

    writer->lost_count = is_known ? writer->lost_count + count : 0;
    writer->has_loss = true;
}

void ring_writer_finish(struct ring_writer *writer)
{
    if (writer->has_loss)
        open_page(writer, writer->time);
    if (writer->pages.size)
        close_page(writer);
}
