#include "base/text.h"

#include <unistr.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

struct text *text_new(struct arena *arena, struct span span)
{
    struct text *text = arena_allocate(arena, sizeof *text + span.size + 1);

    text->size = span.size;
    if (span.size)
        memcpy(text->bytes, span.bytes, span.size);
    return text;
}

/* A key that another text has taken passes on to the next one. */
static struct text *find_or_add(struct text_pool *pool, struct span span)
{
    uint64_t key = XXH3_64bits(span.bytes, span.size);
    struct text *text;

    for (; (text = map_get(&pool->by_hash, key)); key++)
        if (span_equal(text_span(text), span))
            return text;
    text = text_new(&pool->arena, span);
    text->number = pool->by_hash.count;
    map_put(&pool->by_hash, key, text);
    return text;
}

const struct text *text_intern(struct text_pool *pool, struct span span)
{
    return find_or_add(pool, span);
}

const struct text *text_intern_utf8(struct text_pool *pool, struct span span)
{
    struct text *text = find_or_add(pool, span);
    struct buffer repaired = {};

    if (text->is_known_utf8 || (text->is_known_utf8 = !u8_check(span.bytes, span.size)))
        return text;
    put_utf8(&repaired, span);
    text = find_or_add(pool, buffer_span(&repaired));
    buffer_free(&repaired);
    return text;
}

void text_pool_clear(struct text_pool *pool)
{
    arena_clear(&pool->arena);
    map_clear(&pool->by_hash, nullptr);
    map_clear(&pool->derived, nullptr);
}

static void put_characters(struct buffer *out, struct span span, bool spell_controls)
{
    for (size_t at = 0; at < span.size;) {
        ucs4_t c;

        at += u8_mbtouc(&c, span.bytes + at, span.size - at);
        if (spell_controls && c == '\n')
            put_string(out, "\\n");
        else if (spell_controls && (c < 0x20 || (c >= 0x7f && c < 0xa0)))
            put_format(out, "\\x%02x", c);
        else
            out->size += u8_uctomb(buffer_reserve(out, 4), c, 4);
    }
}

/* Most text is printable ASCII, which needs no decoding. */
static bool is_plain(struct span span)
{
    bool plain = true;

    for (size_t i = 0; i < span.size; i++)
        plain &= (uint8_t)(span.bytes[i] - ' ') <= '~' - ' ';
    return plain;
}

void put_utf8(struct buffer *out, struct span span)
{
    put_characters(out, span, false);
}

void put_printable(struct buffer *out, struct span span)
{
    if (is_plain(span))
        put_span(out, span);
    else
        put_characters(out, span, true);
}
