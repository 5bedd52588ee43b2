/* The layout of a ring buffer's sub-buffers, and a walk over the events in one. */
#pragma once

#include "base/buffer.h"

/* An entry's first word has a type and a time delta; a sub-buffer's commit, a size and flags. */
enum { TYPE_LONG_EVENT, TYPE_PADDING = 29, TYPE_TIME_EXTEND, TYPE_TIME_STAMP };
enum { TYPE_BITS = 5, DELTA_BITS = 27, STAMP_BITS = 59 };

constexpr uint32_t COMMIT_SIZE_MASK = (UINT32_C(1) << 27) - 1;
constexpr uint32_t COMMIT_LOST_COUNT_STORED = UINT32_C(1) << 30;
constexpr uint32_t COMMIT_FOLLOWS_LOSS = UINT32_C(1) << 31;

struct subbuffer_layout {
    enum byte_order order;
    size_t long_size; /* the kernel's */
    size_t data_offset, size;
};

/* Reads the text of events/header_page, and leaves `order` as it is. */
int subbuffer_layout_parse(struct span text, struct subbuffer_layout *, struct error *);
int subbuffer_layout_check(const struct subbuffer_layout *, struct error *);

struct subbuffer {
    const uint8_t *start, *next, *end;
    uint64_t time; /* of all that precedes `next` */
    bool is_cut;   /* the bytes end before the events do */
    bool follows_loss;
    uint64_t lost_count; /* or 0 if unknown */
};

/* `bytes` may be less than the whole sub-buffer. */
int subbuffer_open(struct subbuffer *, const struct subbuffer_layout *, struct span bytes,
                   struct error *);

struct raw_event {
    const uint8_t *payload;
    uint32_t size;
    uint64_t time;
};

/* Every payload starts with a 16-bit type id and has the running task's 32-bit id after it. */
enum { COMMON_PID_OFFSET = 4, EVENT_MIN_SIZE = 8 };

enum subbuffer_step { SUBBUFFER_EVENT, SUBBUFFER_END, SUBBUFFER_MALFORMED };

/* Moves past time stamps and padding to the next event, but not past that. */
enum subbuffer_step subbuffer_peek(struct subbuffer *, enum byte_order, struct raw_event *);

static inline void subbuffer_pass(struct subbuffer *subbuffer, const struct raw_event *event)
{
    subbuffer->next = event->payload + event->size;
    subbuffer->time = event->time;
}
