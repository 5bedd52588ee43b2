#include "query/feed.h"

#include "base/pipeline.h"

/* Small groups go to a thread together, since handing one over costs more than reading it. */
enum { ERRAND_ROWS = ROW_GROUP_MAX_ROWS / 2, ERRAND_MAX_GROUPS = 64 };

struct errand {
    const struct candidate *candidates;
    struct slice *slices[ERRAND_MAX_GROUPS]; /* none follows one that has failed */
    size_t count, given;
    struct error failure;
};

struct feed {
    struct scan *scan;
    const struct candidates *candidates;
    size_t item_size;
    feed_fn *prepare;
    const void *context;

    struct candidates reordered;
    size_t submitted;
    struct errand *current;
    struct pipeline *pipeline;
    struct table_reader readers[PIPELINE_MAX_THREADS]; /* the caller's thread uses the scan's */
};

static void run_errand(void *item, unsigned thread, void *context)
{
    struct feed *feed = context;
    struct errand *errand = item;
    struct table_reader *reader = thread ? &feed->readers[thread] : &feed->scan->snapshot.tables;

    for (size_t i = 0; i < errand->count; i++) {
        struct slice *slice = errand->slices[i] = allocate(1, feed->item_size);

        if (!candidate_read(&errand->candidates[i], reader, slice, &errand->failure) &&
            slice->row_count)
            feed->prepare(slice, feed->context);
        if (slice->failed)
            errand->count = i + 1;
    }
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

static int as_stored(const void *a, const void *b)
{
    const struct candidate *left = a, *right = b;

    if (left->source->file.id != right->source->file.id)
        return COMPARE(left->source->file.id, right->source->file.id);
    return COMPARE(left->group->chunks->offset, right->group->chunks->offset);
}

struct feed *feed_new_unordered(struct scan *scan, const struct candidates *candidates,
                                size_t item_size, feed_fn *prepare, const void *context)
{
    struct feed *feed = feed_new(scan, nullptr, item_size, prepare, context);

    array_each (candidate, candidates)
        *array_push(&feed->reordered) = *candidate;
    array_sort(&feed->reordered, as_stored);
    feed->candidates = &feed->reordered;
    return feed;
}

void feed_release(struct slice *slice)
{
    if (slice)
        slice_close(slice);
    free(slice);
}

static void errand_free(struct errand *errand)
{
    while (errand && errand->given < errand->count)
        feed_release(errand->slices[errand->given++]);
    free(errand);
}

void feed_free(struct feed *feed)
{
    if (!feed)
        return;
    errand_free(feed->current);
    for (struct errand *errand; (errand = pipeline_take(feed->pipeline, true));)
        errand_free(errand);
    pipeline_free(feed->pipeline);
    for (size_t i = 0; i < PIPELINE_MAX_THREADS; i++) {
        if (feed->readers[i].damaged_file)
            feed->scan->snapshot.tables.damaged_file = feed->readers[i].damaged_file;
        table_reader_clear(&feed->readers[i]);
    }
    free(feed->reordered.items);
    free(feed);
}

static void submit_errand(struct feed *feed)
{
    struct errand *errand = allocate(1, sizeof *errand);
    size_t most = MIN(feed->candidates->count - feed->submitted, ERRAND_MAX_GROUPS);

    errand->candidates = &feed->candidates->items[feed->submitted];
    for (size_t rows = 0; rows < ERRAND_ROWS && errand->count < most; errand->count++)
        rows += errand->candidates[errand->count].group->rows;
    feed->submitted += errand->count;
    pipeline_submit(feed->pipeline, errand);
}

int feed_next(struct feed *feed, struct slice **slice, struct error *err)
{
    *slice = nullptr;
    if (!feed->current || feed->current->given == feed->current->count) {
        errand_free(feed->current);
        while (feed->submitted < feed->candidates->count && !pipeline_is_full(feed->pipeline))
            submit_errand(feed);
        if (!(feed->current = pipeline_take(feed->pipeline, true)))
            return 0;
    }
    if (feed->current->slices[feed->current->given]->failed) {
        *err = feed->current->failure;
        return -1;
    }
    *slice = feed->current->slices[feed->current->given++];
    (*slice)->reader = &feed->scan->snapshot.tables;
    (*slice)->err = err;
    return 1;
}
