/* The JSON of an event's "stack", which is the same in every format. */
#pragma once

#include "base/json.h"
#include "base/text.h"

/* What follows a frame's address. The names may be NULL; without a symbol, the offset shows. */
static inline void put_frame_names(struct buffer *out, const struct text *symbol,
                                   const struct text *module, uint64_t offset)
{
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

/* Starts a frame, in a buffer that starts empty. */
static inline void put_frame_address(struct buffer *out, uint64_t address)
{
    put_string(out, out->size ? ",{\"addr\":\"0x" : "[{\"addr\":\"0x");
    put_hex(out, address);
    put_byte(out, '"');
}

static inline const struct text *stack_finish(struct buffer *out, struct text_pool *texts)
{
    put_string(out, out->size ? "]" : "[]");
    return text_new(&texts->arena, buffer_span(out));
}
