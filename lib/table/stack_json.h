/* The JSON of an event's "stack", which is the same in every format. */
#pragma once

#include "base/json.h"
#include "base/text.h"

/*
 * Adds to a buffer that starts empty. The names may be NULL; without a symbol, the offset in the
 * module shows.
 */
static inline void put_stack_frame(struct buffer *out, uint64_t address, const struct text *symbol,
                                   const struct text *module, uint64_t offset)
{
    put_string(out, out->size ? ",{\"addr\":\"0x" : "[{\"addr\":\"0x");
    put_hex(out, address);
    put_byte(out, '"');
    if (symbol) {
        put_string(out, ",\"symbol\":");
        put_json_string(out, text_span(symbol));
    }
    if (module) {
        put_string(out, ",\"module\":");
        put_json_string(out, text_span(module));
    }
    if (module && !symbol) {
        put_string(out, ",\"offset\":\"0x");
        put_hex(out, offset);
        put_byte(out, '"');
    }
    put_byte(out, '}');
}

static inline const struct text *stack_finish(struct buffer *out, struct text_pool *texts)
{
    put_string(out, out->size ? "]" : "[]");
    return text_intern(texts, buffer_span(out));
}
