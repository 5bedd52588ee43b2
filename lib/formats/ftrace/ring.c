#include "formats/ftrace/ring.h"

#include <inttypes.h>

enum { CHUNK_MAX_BYTES = 64 << 20 };

void ring_context_clear(struct ring_context *context)
{
    ZSTD_freeDCtx(context->decompressor);
}

void ring_open(struct ring *ring, const struct dat_ring *place, struct ring_context *context)
{
    *ring = (struct ring){.place = *place,
                          .context = context,
                          .position = place->offset,
                          .ties = TIE_COUNTER_START,
                          .window.stream = place->stream,
                          .chunks_left = -1};
    ring->name = place->cpu == CPU_UNKNOWN ? string_copy("unknown cpu")
                                           : string_format("%s%scpu%d", place->instance,
                                                           *place->instance ? "/" : "", place->cpu);
}

void ring_close(struct ring *ring)
{
    free(ring->name);
    buffer_free(&ring->window.loaded);
    buffer_free(&ring->chunk);
}

static void end_gap(struct ring *ring, int64_t ts)
{
    ring->gap.to = ts;
    if (ring->has_gap && ring->context->loss)
        loss_add(ring->context->loss, ring->gap);
    ring->has_gap = false;
}

/* Gaps of one cause with no event between them count as one. `reason` may be NULL. */
static void begin_gap(struct ring *ring, enum loss_cause cause, uint64_t count,
                      const struct error *reason)
{
    if (ring->has_gap && ring->gap.cause == cause) {
        ring->gap.count = ring->gap.count && count ? ring->gap.count + count : 0;
        return;
    }
    end_gap(ring, TIME_UNKNOWN);
    ring->has_gap = true;
    ring->gap = (struct loss){cause, ring->name, ring->ties.latest_ts, .count = count};
    if (reason) {
        ring->gap_reason = *reason;
        error_prefix(&ring->gap_reason, "near offset %" PRIu64, ring->subbuffer_position);
        ring->gap.detail = ring->gap_reason.message;
    }
}

/* Turns an error in the capture or its storage into a gap. Returns -1 for any other. */
static int tolerate(struct ring *ring, const struct error *err)
{
    if (err->code == E_TRUNCATED)
        begin_gap(ring, LOSS_TRUNCATED_CAPTURE, 0, nullptr);
    else if (err->code == E_BAD_CAPTURE || (err->code == E_DAMAGED && ring->context->loss))
        begin_gap(ring, err->code == E_DAMAGED ? LOSS_DAMAGED_STORAGE : LOSS_DAMAGED_CAPTURE, 0,
                  err);
    else
        return -1;
    return 0;
}

static int read_exactly(struct ring *ring, size_t size, struct reader *r, struct error *err)
{
    struct span bytes;

    if (window_read(&ring->window, ring->position, size, &bytes, err))
        return -1;
    *r = reader_over(bytes, ring->context->layout.order);
    ring->position += size;
    return bytes.size < size ? fail(err, E_TRUNCATED, "the file ends") : 0;
}

/* A chunk that cannot be found ends the ring. One that will not decompress is passed over. */
static int load_chunk(struct ring *ring, struct error *err)
{
    struct ring_context *context = ring->context;
    int64_t left = ring->chunks_left;
    struct reader r;

    ring->chunks_left = 0;
    ring->chunk.size = ring->chunk_used = 0;
    ring->subbuffer_position = ring->position;
    if (read_exactly(ring, left < 0 ? 4 : 8, &r, err))
        return -1;
    if (left < 0) {
        ring->chunks_left = read_u32(&r);
        return 0;
    }
    size_t packed_size = read_u32(&r), size = read_u32(&r);

    if (!packed_size || packed_size > CHUNK_MAX_BYTES || size > CHUNK_MAX_BYTES)
        return fail(err, E_BAD_CAPTURE, "a chunk cannot be %zu bytes packed and %zu plain",
                    packed_size, size);
    if (read_exactly(ring, packed_size, &r, err))
        return -1;
    ring->chunks_left = left - 1;
    if (!context->decompressor)
        context->decompressor = allocated(ZSTD_createDCtx());
    if (dat_decompress(ring->place.compression, context->decompressor, read_span(&r, packed_size),
                       buffer_reserve(&ring->chunk, size), size, err))
        return fail_within(err, "a chunk");
    ring->chunk.size = size;
    return 0;
}

/* These two return 1 with the next sub-buffer's bytes, 0 at the end, or -1. */
static int next_compressed(struct ring *ring, struct span *bytes, struct error *err)
{
    while (ring->chunk_used == ring->chunk.size) {
        if (!ring->chunks_left)
            return 0;
        if (load_chunk(ring, err))
            return -1;
    }
    *bytes = span_of(ring->chunk.bytes + ring->chunk_used,
                     MIN(ring->place.subbuffer_size, ring->chunk.size - ring->chunk_used));
    ring->chunk_used += bytes->size;
    return 1;
}

static int next_plain(struct ring *ring, struct span *bytes, struct error *err)
{
    uint64_t end = ring->place.offset + ring->place.size;

    if (ring->position >= end)
        return 0;
    size_t size = MIN(ring->place.subbuffer_size, end - ring->position);

    ring->subbuffer_position = ring->position;
    ring->position += size;
    if (window_read(&ring->window, ring->subbuffer_position, size, bytes, err))
        return -1;
    if (bytes->size == size)
        return 1;
    if (bytes->size) { /* its whole events count; the next call reports the cut */
        ring->position = ring->place.stream->size;
        return 1;
    }
    ring->position = end;
    return fail(err, E_TRUNCATED, "the file ends");
}

static int load_subbuffer(struct ring *ring, struct error *err)
{
    struct subbuffer_layout layout = ring->context->layout;
    struct span bytes;

    ring->subbuffer = (struct subbuffer){};
    layout.size = ring->place.subbuffer_size;
    int found = (ring->place.compression ? next_compressed : next_plain)(ring, &bytes, err);

    if (found <= 0)
        return found;
    return subbuffer_layout_check(&layout, err) ||
                   subbuffer_open(&ring->subbuffer, &layout, bytes, err)
               ? -1
               : 1;
}

/* Leaves the current sub-buffer, whose walk ended with `step`. Returns as ring_peek() does. */
static int advance(struct ring *ring, enum subbuffer_step step, struct error *err)
{
    if (ring->subbuffer.is_cut)
        begin_gap(ring, LOSS_TRUNCATED_CAPTURE, 0, nullptr);
    else if (step == SUBBUFFER_MALFORMED)
        begin_gap(ring, LOSS_DAMAGED_CAPTURE, 0,
                  &(struct error){.message = "an event's length does not fit its sub-buffer"});
    int found = load_subbuffer(ring, err);

    if (found < 0)
        return tolerate(ring, err) ? -1 : 1;
    if (!found)
        end_gap(ring, TIME_UNKNOWN);
    if (ring->subbuffer.follows_loss) {
        ring->follows_loss = ring->has_marked_loss = true;
        ring->lost_count = ring->subbuffer.lost_count;
        if (!ring->context->ignores_marks)
            begin_gap(ring, LOSS_RING_OVERRUN, ring->lost_count, nullptr);
    }
    return found;
}

int ring_peek(struct ring *ring, struct error *err)
{
    const struct ring_context *context = ring->context;
    enum subbuffer_step step;

    while ((step = subbuffer_peek(&ring->subbuffer, context->layout.order, &ring->event))) {
        int found = advance(ring, step, err);

        if (found <= 0)
            return found;
    }
    ring->ts = timeline_convert(context->timeline, ring->place.cpu, ring->event.time);
    if (ring->has_gap)
        end_gap(ring, ring->ts);
    return 1;
}

json_t *ring_checkpoint(const struct ring *ring)
{
    const struct subbuffer *subbuffer = &ring->subbuffer;
    json_int_t used = subbuffer->start ? subbuffer->next - subbuffer->start : 0;

    return json_pack("[IIIob]", (json_int_t)(used ? ring->subbuffer_position : ring->position),
                     used, (json_int_t)subbuffer->time, tie_counter_to_json(&ring->ties),
                     ring->has_marked_loss);
}

int ring_restore(struct ring *ring, json_t *checkpoint, struct error *err)
{
    json_int_t position, used, time;
    int has_marked_loss;
    json_t *ties;

    if (json_unpack(checkpoint, "[IIIob]", &position, &used, &time, &ties, &has_marked_loss))
        return fail(err, E_INTERNAL, "%s has a malformed checkpoint", ring->name);
    ring->position = position;
    ring->ties = tie_counter_from_json(ties);
    ring->has_marked_loss = has_marked_loss;
    if (used && load_subbuffer(ring, err) < 0)
        return tolerate(ring, err);
    if (ring->subbuffer.start) {
        ring->subbuffer.next =
            ring->subbuffer.start + MIN(used, ring->subbuffer.end - ring->subbuffer.start);
        ring->subbuffer.time = time;
    }
    return 0;
}
