#include "formats/ctf/cursor.h"

/* Elements may have no size, so a packet may have only this many more of those than it has bits. */
enum { SPELLED_MAX_BYTES = 64 << 20, SPARE_EMPTY_ITEMS = 4096 };

void cursor_clear(struct cursor *cursor)
{
    free(cursor->slots);
    free(cursor->leaves.items);
    buffer_free(&cursor->spelled);
}

void cursor_start(struct cursor *cursor, struct span packet)
{
    cursor->packet = packet.bytes;
    cursor->end = 8 * (uint64_t)packet.size;
    cursor->at = cursor->shape = cursor->empty_items = cursor->leaves.count = cursor->spelled.size =
        0;
    cursor->overrun = false;
    memset(cursor->meant_bits, 0, sizeof cursor->meant_bits);
}

static uint64_t overrun(struct cursor *cursor)
{
    cursor->overrun = true;
    return cursor->at = cursor->end = 0;
}

/* Aligns, and moves past some bits. Returns false if they are not there. */
static inline bool take(struct cursor *cursor, uint32_t alignment, uint64_t bits, uint64_t *start)
{
    *start = (cursor->at + alignment - 1) & -(uint64_t)alignment;
    cursor->at = *start + bits;
    return cursor->at <= cursor->end || overrun(cursor);
}

/* A little-endian field starts at a byte's lowest bit, and a big-endian one at its highest. */
static uint64_t load_bits(const uint8_t *bytes, uint64_t start, unsigned bits,
                          enum byte_order order)
{
    uint64_t value = 0;

    for (unsigned done = 0, size; done < bits; done += size) {
        unsigned skipped = (start + done) % 8;

        size = MIN(8 - skipped, bits - done);
        uint64_t piece =
            bytes[(start + done) / 8] >> (order == ORDER_BIG ? 8 - skipped - size : skipped) &
            ((1U << size) - 1);

        value = order == ORDER_BIG ? value << size | piece : value | piece << done;
    }
    return value;
}

static inline uint64_t extend_sign(uint64_t value, unsigned bits, bool is_signed)
{
    unsigned unused = (64 - bits) % 64;

    return is_signed ? (uint64_t)((int64_t)(value << unused) >> unused) : value;
}

/* Nearly every field can be cut, without a branch, from the eight bytes that start with it. */
static inline uint64_t read_fixed(struct cursor *cursor, const struct node *node)
{
    unsigned bits = node->bits;
    uint64_t start;

    if (!take(cursor, node->alignment, bits, &start))
        return 0;
    if (start + 64 > cursor->end || start % 8 + bits > 64)
        return extend_sign(load_bits(cursor->packet, start, bits, node->order), bits,
                           node->is_signed);
    uint64_t word = load_uint(cursor->packet + start / 8, 8, node->order)
                    << (node->order == ORDER_BIG ? start % 8 : 64 - bits - start % 8);

    return node->is_signed ? (uint64_t)((int64_t)word >> (64 - bits)) : word >> (64 - bits);
}

static uint64_t read_variable(struct cursor *cursor, const struct node *node, unsigned *bits)
{
    uint64_t value = 0, start;

    for (*bits = 0; *bits < 64 && take(cursor, 8, 8, &start);) {
        value |= (uint64_t)(cursor->packet[start / 8] & 0x7f) << *bits;
        *bits = MIN(*bits + 7, 64);
        if (cursor->packet[start / 8] < 0x80)
            return extend_sign(value, *bits, node->is_signed);
    }
    *bits = 64;
    return overrun(cursor);
}

static inline uint64_t read_integer(struct cursor *cursor, const struct node *node)
{
    unsigned bits = node->bits;
    uint64_t value =
        node->kind == NODE_INTEGER ? read_fixed(cursor, node) : read_variable(cursor, node, &bits);
    enum meaning meaning = node->meaning;

    if (meaning) {
        cursor->meant[meaning] =
            meaning == MEANS_CLOCK ? counter_advance(cursor->meant[meaning], value, bits) : value;
        cursor->meant_bits[meaning] = bits;
    }
    return cursor->slots[node->slot] = value;
}

static double read_real(struct cursor *cursor, const struct node *node)
{
    uint64_t bits = read_fixed(cursor, node);
    double wide;
    float narrow;

    memcpy(&wide, &bits, sizeof wide);
    memcpy(&narrow, &(uint32_t){bits}, sizeof narrow);
    return node->bits == 32 ? narrow : wide;
}

static uint64_t length_of(struct cursor *cursor, const struct node *node)
{
    uint64_t length = node->slot ? cursor->slots[node->slot] : node->length, start;

    take(cursor, node->alignment, 0, &start);
    return length > SPELLED_MAX_BYTES ? overrun(cursor) : length;
}

static inline struct span read_text(struct cursor *cursor, const struct node *node)
{
    uint64_t size = length_of(cursor, node), start = cursor->at / 8;
    size_t left = cursor->end / 8 - start,
           used = strnlen((const char *)cursor->packet + start,
                          node->kind == NODE_TEXT ? MIN(size, left) : left);

    return take(cursor, 8, 8 * (node->kind == NODE_TEXT ? size : used + 1), &start)
               ? span_of(cursor->packet + start / 8, used)
               : span_of(cursor->packet, 0);
}

static const struct node *choose(struct cursor *cursor, const struct node *node)
{
    const struct range *range = node_range(node, cursor->slots[node->slot]);

    if (!range && node->kind == NODE_VARIANT)
        overrun(cursor);
    return range ? range->option : nullptr;
}

/* Reads a field, and writes it as JSON. */
static void spell(struct cursor *cursor, const struct node *node)
{
    struct buffer *out = &cursor->spelled;
    size_t start = out->size;
    uint64_t number;
    json_t *string;

    switch (node ? node->kind : NODE_OPTIONAL) {
    case NODE_INTEGER:
    case NODE_VARINT:
        number = read_integer(cursor, node);
        node->is_signed ? put_signed_decimal(out, (int64_t)number) : put_decimal(out, number);
        break;
    case NODE_REAL:
        put_json_real(out, read_real(cursor, node));
        break;
    case NODE_STRING:
    case NODE_TEXT:
        string = json_text(read_text(cursor, node));
        put_json(out, string, false);
        json_decref(string);
        break;
    case NODE_LIST:
    case NODE_ARRAY:
        for (number = length_of(cursor, node); number && !cursor->overrun; number--) {
            uint64_t before = cursor->at;

            put_byte(out, out->size > start ? ',' : '[');
            spell(cursor, node->child);
            if (cursor->at == before && ++cursor->empty_items > before + SPARE_EMPTY_ITEMS)
                overrun(cursor);
        }
        put_string(out, out->size > start ? "]" : "[]");
        break;
    case NODE_STRUCTURE:
        take(cursor, node->alignment, 0, &number);
        for (const struct node *member = node->child; member; member = member->next) {
            put_byte(out, out->size > start ? ',' : '{');
            put_json_string(out, span_of_string(member->name));
            put_byte(out, ':');
            spell(cursor, member);
        }
        put_string(out, out->size > start ? "}" : "{}");
        break;
    default:
        node ? spell(cursor, choose(cursor, node)) : put_string(out, "null");
    }
    if (out->size > SPELLED_MAX_BYTES)
        overrun(cursor);
}

static inline void add_leaf(struct cursor *cursor, const struct node *node, uint64_t value,
                            size_t size)
{
    if (node->column)
        *array_push(&cursor->leaves) = (struct leaf){node, value, size};
}

/* It is kept apart, so that the usual kinds do not pay for its registers. */
[[gnu::noinline]] static void read_other(struct cursor *cursor, const struct node *node)
{
    uint64_t start = cursor->spelled.size, real;

    if (node->kind == NODE_REAL) {
        memcpy(&real, &(double){read_real(cursor, node)}, sizeof real);
        add_leaf(cursor, node, real, 0);
        return;
    }
    if (node->kind == NODE_ARRAY)
        spell(cursor, node);
    else
        for (uint64_t left = length_of(cursor, node); left && !cursor->overrun; left--)
            put_uint(&cursor->spelled, read_integer(cursor, node->child), 8, ORDER_NATIVE);
    add_leaf(cursor, node, start, cursor->spelled.size - start);
}

void cursor_read(struct cursor *cursor, const struct node *next)
{
    uint64_t start;

    for (const struct node *node; (node = next);) {
        next = node->then;
        if (node->kind <= NODE_VARINT) {
            add_leaf(cursor, node, read_integer(cursor, node), 0);
        } else if (node->kind == NODE_STRUCTURE) {
            take(cursor, node->alignment, 0, &start);
        } else if (node->kind > NODE_STRUCTURE) {
            const struct node *option = choose(cursor, node);

            if (node->column)
                cursor->shape = hash_u64(cursor->shape + (uintptr_t)option + 1);
            next = option ? option : next;
        } else if (node->kind == NODE_STRING || node->kind == NODE_TEXT) {
            struct span text = read_text(cursor, node);

            add_leaf(cursor, node, text.bytes - cursor->packet, text.size);
        } else {
            read_other(cursor, node);
        }
    }
}

void cursor_skip(struct cursor *cursor, const struct node *scope)
{
    uint64_t start;

    if (scope && scope->fixed_bits)
        take(cursor, scope->alignment, scope->fixed_bits, &start);
    else
        cursor_read(cursor, scope);
}
