#include "index/read_ahead.h"

#include "base/pipeline.h"

/* A file's rings are read side by side, so there may be a wanted frame ahead of each. */
enum { FRAMES_AHEAD = 7, MAX_FETCHES = 64, WORTHWHILE_BYTES = 64 << 10 };

struct fetch {
    const struct frame_place *place; /* or NULL if the entry is free */
    bool is_done;
    int status;
    struct buffer plain;
};

struct read_ahead {
    struct pipeline *pipeline;
    int frames_ahead;
    struct frame_loader loaders[PIPELINE_MAX_THREADS];
    struct fetch fetches[MAX_FETCHES];
};

static void run_fetch(void *item, unsigned thread, void *context)
{
    struct read_ahead *ahead = context;
    struct fetch *fetch = item;
    struct error ignored; /* whoever wants the frame will try again, and learn the cause */

    fetch->plain.size = 0;
    fetch->status = frame_load(&ahead->loaders[thread], fetch->place, &fetch->plain, &ignored);
}

struct read_ahead *read_ahead_new(const struct storage *storage)
{
    struct read_ahead *ahead = allocate(1, sizeof *ahead);

    ahead->pipeline = pipeline_new(run_fetch, ahead);
    ahead->frames_ahead = FRAMES_AHEAD;
    for (size_t i = 0; i < PIPELINE_MAX_THREADS; i++)
        ahead->loaders[i].storage = storage;
    return ahead;
}

void read_ahead_forgo(struct read_ahead *ahead)
{
    ahead->frames_ahead = 0;
}

static bool collect(struct read_ahead *ahead, bool wait)
{
    struct fetch *fetch = pipeline_take(ahead->pipeline, wait);

    return fetch && (fetch->is_done = true);
}

void read_ahead_free(struct read_ahead *ahead)
{
    if (!ahead)
        return;
    while (collect(ahead, true))
        continue;
    pipeline_free(ahead->pipeline);
    for (size_t i = 0; i < PIPELINE_MAX_THREADS; i++)
        frame_loader_clear(&ahead->loaders[i]);
    for (size_t i = 0; i < MAX_FETCHES; i++)
        buffer_free(&ahead->fetches[i].plain);
    free(ahead);
}

static struct fetch *find_fetch(struct read_ahead *ahead, const struct frame_place *place)
{
    for (size_t i = 0; i < MAX_FETCHES; i++)
        if (ahead->fetches[i].place == place)
            return &ahead->fetches[i];
    return nullptr;
}

static void request(struct read_ahead *ahead, const struct frame_place *place)
{
    struct fetch *fetch = find_fetch(ahead, nullptr);

    if (!fetch || place->plain_size < WORTHWHILE_BYTES || find_fetch(ahead, place) ||
        pipeline_is_full(ahead->pipeline))
        return;
    fetch->place = place;
    fetch->is_done = false;
    pipeline_submit(ahead->pipeline, fetch);
}

int read_ahead_load(struct read_ahead *ahead, const struct stream_index *stream,
                    const struct frame_place *place, struct buffer *out, struct error *err)
{
    const struct frame_place *end = stream->frames.items + stream->frames.count;
    struct fetch *fetch = find_fetch(ahead, place);

    while (collect(ahead, fetch && !fetch->is_done))
        continue;
    for (const struct frame_place *next = place + 1;
         next < end && next - place <= ahead->frames_ahead; next++)
        request(ahead, next);
    if (fetch)
        fetch->place = nullptr;
    if (!fetch || fetch->status)
        return frame_load(&ahead->loaders[0], place, out, err);
    if (out->size) {
        put_span(out, buffer_span(&fetch->plain));
    } else {
        struct buffer empty = *out;

        *out = fetch->plain;
        fetch->plain = empty;
    }
    return 0;
}
