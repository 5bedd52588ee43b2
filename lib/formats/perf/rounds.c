#include "formats/perf/rounds.h"

enum { ROUND_MAX_BYTES = 96 << 20 };

/* A round is larger than the cache, so its records are asked for before they are needed. */
enum { AHEAD_BYTES = 2048, AHEAD_ENTRIES = 32, LINE_BYTES = 64 };

struct stored_record {
    struct attr *attr;
    uint32_t type;
    uint16_t misc, size;
};

void rounds_clear(struct rounds *rounds)
{
    buffer_free(&rounds->stores[0]);
    buffer_free(&rounds->stores[1]);
    free(rounds->waiting.items);
    free(rounds->spare.items);
}

/* Three lines, which is more than most records take. The address need not be valid. */
static inline void prefetch_after(const void *record)
{
    for (size_t line = 0; line < 3; line++)
        __builtin_prefetch((const void *)((uintptr_t)record + AHEAD_BYTES + line * LINE_BYTES));
}

void rounds_add(struct rounds *rounds, const struct perf_record *record, struct attr *attr,
                int64_t time)
{
    struct buffer *store = &rounds->stores[rounds->current];
    struct stored_record header = {attr, record->type, record->misc, record->body.size};

    rounds->previous_time = time = time ? time : rounds->previous_time;
    rounds->newest = MAX(rounds->newest, time);
    *array_push(&rounds->waiting) =
        (struct queued){time, (uint64_t)store->size << 1 | rounds->current};
    uint8_t *room = buffer_extend(store, sizeof header + header.size);

    prefetch_after(room);
    memcpy(mempcpy(room, &header, sizeof header), record->body.bytes, header.size);
}

bool rounds_is_full(const struct rounds *rounds)
{
    return rounds->stores[rounds->current].size >= ROUND_MAX_BYTES;
}

static const struct queued *end_of_run(const struct queued *first, const struct queued *end)
{
    const struct queued *next = first + (first < end);

    while (next < end && next[-1].time <= next->time)
        next++;
    return next;
}

/*
 * Merges neighbouring runs into the spare queue, which then takes over. Returns how many are left.
 */
static size_t merge_runs(struct rounds *rounds)
{
    const struct queue from = rounds->waiting;
    const struct queued *end = from.items + from.count;
    size_t runs = 0;

    if (rounds->spare.capacity < from.capacity)
        rounds->spare = (struct queue){
            reallocate(rounds->spare.items, from.capacity, sizeof *from.items), 0, from.capacity};
    struct queued *out = rounds->spare.items;

    for (const struct queued *a = from.items, *b_end; a < end; a = b_end, runs++) {
        const struct queued *a_end = end_of_run(a, end), *b = a_end;

        for (b_end = end_of_run(b, end); a < a_end && b < b_end;)
            *out++ = b->time < a->time ? *b++ : *a++;
        out = mempcpy(mempcpy(out, a, (a_end - a) * sizeof *a), b, (b_end - b) * sizeof *b);
    }
    rounds->waiting = (struct queue){rounds->spare.items, from.count, rounds->spare.capacity};
    rounds->spare = from;
    return runs;
}

void rounds_end(struct rounds *rounds, bool is_last)
{
    while (rounds->waiting.count && merge_runs(rounds) > 1)
        continue;
    rounds->released = is_last ? INT64_MAX : rounds->limit;
    rounds->limit = rounds->newest;
    rounds->previous_time = 0;
}

/* What stays is all from the round that has just ended, so the store of the one before is free. */
static void start_round(struct rounds *rounds)
{
    struct queue *waiting = &rounds->waiting;

    if (rounds->taken)
        memmove(waiting->items, waiting->items + rounds->taken,
                (waiting->count -= rounds->taken) * sizeof *waiting->items);
    rounds->taken = 0;
    rounds->stores[rounds->current ^= 1].size = 0;
}

bool rounds_take(struct rounds *rounds, struct perf_record *record, struct attr **attr)
{
    struct stored_record header;

    if (rounds->taken == rounds->waiting.count ||
        rounds->waiting.items[rounds->taken].time > rounds->released) {
        start_round(rounds);
        return false;
    }
    uint64_t place = rounds->waiting.items[rounds->taken++].place;
    const uint8_t *stored = rounds->stores[place & 1].bytes + (place >> 1);

    prefetch_after(stored);
    __builtin_prefetch(
        &rounds->waiting.items[MIN(rounds->taken + AHEAD_ENTRIES, rounds->waiting.count)]);
    memcpy(&header, stored, sizeof header);
    *attr = header.attr;
    record->type = header.type;
    record->misc = header.misc;
    record->body = span_of(stored + sizeof header, header.size);
    return true;
}
