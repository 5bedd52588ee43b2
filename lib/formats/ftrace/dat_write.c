#include "formats/ftrace/dat_write.h"

enum { RING_TYPE_LONG_EVENT, RING_TYPE_PADDING = 29, RING_TYPE_TIME_EXTEND };
enum { RING_TYPE_BITS = 5, RING_DELTA_BITS = 27, RING_STAMP_BITS = 59 };
enum { SHORT_EVENT_MAX_BYTES = 4 * (RING_TYPE_PADDING - 1) };

#define RING_COMMIT_LOST_COUNT_STORED (UINT32_C(1) << 30)
#define RING_COMMIT_FOLLOWS_LOSS (UINT32_C(1) << 31)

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
    uint64_t commit = writer->used | (writer->page_follows_loss ? RING_COMMIT_FOLLOWS_LOSS : 0);

    if (writer->page_lost_count && room_of(writer) >= layout->long_size) {
        commit |= RING_COMMIT_LOST_COUNT_STORED;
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
    put_word(writer, writer->layout.order == ORDER_BIG ? type << RING_DELTA_BITS | delta
                                                       : delta << RING_TYPE_BITS | type);
}

void ring_writer_add(struct ring_writer *writer, uint64_t time, struct span payload)
{
    bool is_long = payload.size > SHORT_EVENT_MAX_BYTES;
    size_t most = 8 + 8 + payload.size + (writer->page_lost_count ? 8 : 0);

    if (!writer->pages.size || writer->has_loss || (time - writer->time) >> RING_STAMP_BITS ||
        most > room_of(writer))
        open_page(writer, time);
    uint64_t delta = time - writer->time;

    if (delta >> RING_DELTA_BITS) {
        put_entry(writer, RING_TYPE_TIME_EXTEND, delta % (1U << RING_DELTA_BITS));
        put_word(writer, delta >> RING_DELTA_BITS);
        delta = 0;
    }
    put_entry(writer, is_long ? RING_TYPE_LONG_EVENT : payload.size / 4, delta);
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
