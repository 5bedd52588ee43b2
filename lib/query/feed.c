#include "query/feed.h"

#include "base/pipeline.h"

struct errand {
    const struct candidate *candidate;
    struct slice *slice;
    struct error failure;
};

struct feed {
    struct scan *scan;
    const struct candidates *candidates;
    size_t item_size;
    feed_fn *prepare;
    const void *context;

    size_t submitted;
    struct pipeline *pipeline;
    struct table_reader readers[PIPELINE_MAX_THREADS];
};

static void run_errand(void *item, unsigned thread, void *context)
{
    struct feed *feed = context;
    struct errand *errand = item;

    if (!candidate_read(errand->candidate, &feed->readers[thread], errand->slice,
                        &errand->failure) &&
        errand->slice->row_count)
        feed->prepare(errand->slice, feed->context);
}

struct feed *feed_new(struct scan *scan, const struct candidates *candidates, size_t item_size,
                      feed_fn *prepare, const void *context)
{
    struct feed *feed = allocate(1, sizeof *feed);

    *feed = (struct feed){scan, candidates, item_size, prepare, context};
    feed->pipeline = pipeline_new(run_errand, feed);
    for (size_t i = 0; i < PIPELINE_MAX_THREADS; i++)
        feed->readers[i].store = scan->snapshot.tables.store;
    return feed;
}

void feed_release(struct slice *slice)
{
    if (slice)
        slice_close(slice);
    free(slice);
}

void feed_free(struct feed *feed)
{
    if (!feed)
        return;
    for (struct errand *errand; (errand = pipeline_take(feed->pipeline, true)); free(errand))
        feed_release(errand->slice);
    pipeline_free(feed->pipeline);
    for (size_t i = 0; i < PIPELINE_MAX_THREADS; i++) {
        if (feed->readers[i].damaged_file)
            feed->scan->snapshot.tables.damaged_file = feed->readers[i].damaged_file;
        table_reader_clear(&feed->readers[i]);
    }
    free(feed);
}

int feed_next(struct feed *feed, struct slice **slice, struct error *err)
{
    while (feed->submitted < feed->candidates->count && !pipeline_is_full(feed->pipeline)) {
        struct errand *errand = allocate(1, sizeof *errand);

        errand->candidate = &feed->candidates->items[feed->submitted++];
        errand->slice = allocate(1, feed->item_size);
        pipeline_submit(feed->pipeline, errand);
    }
    struct errand *done = pipeline_take(feed->pipeline, true);
    int found = !done ? 0 : done->slice->failed ? -1 : 1;

    *slice = found > 0 ? done->slice : NULL;
    if (found > 0) {
        done->slice->reader = &feed->scan->snapshot.tables;
        done->slice->err = err;
    } else if (found < 0) {
        *err = done->failure;
        feed_release(done->slice);
    }
    free(done);
    return found;
}
