#include "formats/ftrace/subbuffer.h"

enum { SUBBUFFER_MAX_SIZE = 16 << 20 };
enum { PREFETCH_BYTES = 768 }; /* another core has just decompressed the bytes */

/* The text from just after `word`, or nothing. */
static struct span after(struct span text, const char *word)
{
    const uint8_t *found = text.size ? memmem(text.bytes, text.size, word, strlen(word)) : nullptr;
    size_t skipped = found ? found - text.bytes + strlen(word) : 0;

    return found ? span_of(text.bytes + skipped, text.size - skipped) : span_of("", 0);
}

static size_t field_attribute(struct span text, const char *field, const char *attribute)
{
    struct reader r = reader_over(after(after(text, field), attribute), ORDER_UNKNOWN);

    return (uint32_t)read_digits(&r, 10);
}

int subbuffer_layout_parse(struct span text, struct subbuffer_layout *layout, struct error *err)
{
    layout->long_size = field_attribute(text, " commit;", "size:");
    layout->data_offset = field_attribute(text, " data;", "offset:");
    layout->size = layout->data_offset + field_attribute(text, " data;", "size:");
    if (layout->long_size != 4 && layout->long_size != 8)
        return fail(err, E_BAD_CAPTURE, "header_page has no commit field of 4 or 8 bytes");
    return subbuffer_layout_check(layout, err);
}

int subbuffer_layout_check(const struct subbuffer_layout *layout, struct error *err)
{
    if (layout->data_offset < 8 + layout->long_size || layout->size <= layout->data_offset ||
        layout->size > SUBBUFFER_MAX_SIZE)
        return fail(err, E_BAD_CAPTURE, "a sub-buffer cannot be %zu bytes with its data at %zu",
                    layout->size, layout->data_offset);
    return 0;
}

int subbuffer_open(struct subbuffer *subbuffer, const struct subbuffer_layout *layout,
                   struct span bytes, struct error *err)
{
    struct reader r = reader_over(bytes, layout->order);
    uint64_t time = read_u64(&r), commit = read_uint(&r, layout->long_size);
    size_t size = commit & COMMIT_SIZE_MASK;

    *subbuffer = (struct subbuffer){.start = bytes.bytes, .time = time};
    subbuffer->next = subbuffer->end = bytes.bytes;
    if (size > layout->size - layout->data_offset)
        return fail(err, E_BAD_CAPTURE, "commit size %zu exceeds the sub-buffer (%zu)", size,
                    layout->size);
    read_span(&r, layout->data_offset - 8 - layout->long_size);
    subbuffer->is_cut = size > r.left;
    struct span events = read_span(&r, MIN(size, r.left));

    subbuffer->next = events.bytes;
    subbuffer->end = events.bytes + events.size;
    subbuffer->follows_loss = commit & COMMIT_FOLLOWS_LOSS;
    if (commit & COMMIT_LOST_COUNT_STORED)
        subbuffer->lost_count = read_uint(&r, layout->long_size);
    return 0;
}

enum subbuffer_step subbuffer_peek(struct subbuffer *subbuffer, enum byte_order order,
                                   struct raw_event *event)
{
    while (subbuffer->next < subbuffer->end) {
        struct reader r = {subbuffer->next, subbuffer->end - subbuffer->next, order, false};
        uint32_t word = read_u32(&r);
        uint32_t type = order == ORDER_BIG ? word >> DELTA_BITS : word % (1U << TYPE_BITS);
        uint32_t delta = order == ORDER_BIG ? word % (1U << DELTA_BITS) : word >> TYPE_BITS;
        uint64_t time = subbuffer->time + delta;

        if (type < TYPE_PADDING) {
            uint32_t size = type == TYPE_LONG_EVENT ? (read_u32(&r) - 1) & ~3U : 4 * type;

            *event = (struct raw_event){read_span(&r, size).bytes, size, time};
            __builtin_prefetch((const void *)((uintptr_t)r.next + PREFETCH_BYTES));
            return r.overrun || size < EVENT_MIN_SIZE ? SUBBUFFER_MALFORMED : SUBBUFFER_EVENT;
        }
        if (type == TYPE_PADDING && !delta) /* it fills the rest */
            break;
        uint64_t operand = read_u32(&r);

        if (type == TYPE_PADDING)
            read_span(&r, operand - 4);
        else if (type == TYPE_TIME_EXTEND)
            time += operand << DELTA_BITS;
        else
            time = subbuffer->time >> STAMP_BITS << STAMP_BITS | operand << DELTA_BITS | delta;
        if (r.overrun)
            return type == TYPE_PADDING ? SUBBUFFER_END : SUBBUFFER_MALFORMED;
        subbuffer->next = r.next;
        subbuffer->time = time;
    }
    return SUBBUFFER_END;
}
