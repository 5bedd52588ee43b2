/* Reads the frames of an event's "stack" as put_stack_frame() wrote them, with no JSON parser. */
#pragma once

#include "base/json.h"
#include "base/text.h"

/* Strings keep their escapes. One that the frame lacks has no bytes. */
struct frame_spelling {
    struct span address, symbol, module, offset;
    struct span names; /* all that follows the address */
};

/* Accepts NULL. */
static inline struct reader stack_reader_over(const struct text *json)
{
    return reader_over(json ? text_span(json) : span_of("", 0), ORDER_UNKNOWN);
}

static inline struct span stack_read_member(struct reader *r, const char *start)
{
    if (!span_starts_with(span_of(r->next, r->left), span_of_string(start)))
        return span_of(nullptr, 0);
    read_span(r, strlen(start));
    size_t size = strcspn((const char *)r->next, "\"\\");

    while (size + 1 < r->left && r->next[size] == '\\')
        size += 2 + strcspn((const char *)r->next + size + 2, "\"\\");
    struct span string = read_span(r, size);

    read_u8(r);
    return string;
}

/* Returns false after the outermost. */
static inline bool stack_read_frame(struct reader *r, struct frame_spelling *frame)
{
    if (!read_u8(r))
        return false;
    frame->address = stack_read_member(r, "{\"addr\":\"");
    const uint8_t *names = r->next;

    frame->symbol = stack_read_member(r, ",\"symbol\":\"");
    frame->module = stack_read_member(r, ",\"module\":\"");
    frame->offset = stack_read_member(r, ",\"offset\":\"");
    frame->names = span_of(names, r->next > names ? r->next - names : 0);
    return read_u8(r) == '}' && frame->address.bytes;
}

/* Appends one of a frame's strings. */
static inline void put_unescaped(struct buffer *out, struct span string)
{
    json_t *parsed =
        string.size && memchr(string.bytes, '\\', string.size)
            ? json_loadb((const char *)string.bytes - 1, string.size + 2, JSON_DECODE_ANY, nullptr)
            : nullptr;

    put_span(out, parsed ? span_of_string(json_string_value(parsed)) : string);
    json_decref(parsed);
}
