#include "base/pipeline.h"

#include <assert.h>
#include <pthread.h>
#include <sched.h>

#include "base/memory.h"

enum { ITEMS_PER_THREAD = 4 };

struct slot {
    void *item;
    bool done;
};

struct pipeline {
    pipeline_fn *work;
    void *context;
    unsigned thread_limit; /* the caller's thread, number 0, included */
    unsigned spawned, numbered;
    pthread_t threads[PIPELINE_MAX_THREADS];

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct slot slots[ITEMS_PER_THREAD * PIPELINE_MAX_THREADS];
    size_t taken, started, submitted;
    bool stopping;
};

static struct slot *slot_at(struct pipeline *pipeline, size_t sequence)
{
    return &pipeline->slots[sequence % COUNT_OF(pipeline->slots)];
}

/* Works on the next item, or else sleeps until something changes. The lock is held. */
static void work_or_wait(struct pipeline *pipeline, unsigned thread)
{
    if (pipeline->started == pipeline->submitted) {
        pthread_cond_wait(&pipeline->changed, &pipeline->lock);
        return;
    }
    struct slot *slot = slot_at(pipeline, pipeline->started++);

    pthread_mutex_unlock(&pipeline->lock);
    pipeline->work(slot->item, thread, pipeline->context);
    pthread_mutex_lock(&pipeline->lock);
    slot->done = true;
    pthread_cond_broadcast(&pipeline->changed);
}

static void *run_thread(void *argument)
{
    struct pipeline *pipeline = argument;

    pthread_mutex_lock(&pipeline->lock);
    for (unsigned thread = ++pipeline->numbered; !pipeline->stopping;)
        work_or_wait(pipeline, thread);
    pthread_mutex_unlock(&pipeline->lock);
    return nullptr;
}

unsigned pipeline_core_count()
{
    cpu_set_t cpus;

    if (sched_getaffinity(0, sizeof cpus, &cpus)) /* there are more than the set holds */
        return PIPELINE_MAX_THREADS;
    return MIN(CPU_COUNT(&cpus), PIPELINE_MAX_THREADS);
}

struct pipeline *pipeline_new(pipeline_fn *work, void *context)
{
    struct pipeline *pipeline = allocate(1, sizeof *pipeline);

    pipeline->work = work;
    pipeline->context = context;
    pipeline->thread_limit = pipeline_core_count();
    pthread_mutex_init(&pipeline->lock, nullptr);
    pthread_cond_init(&pipeline->changed, nullptr);
    return pipeline;
}

void pipeline_free(struct pipeline *pipeline)
{
    if (!pipeline)
        return;
    assert(pipeline_is_empty(pipeline));
    pthread_mutex_lock(&pipeline->lock);
    pipeline->stopping = true;
    pthread_cond_broadcast(&pipeline->changed);
    pthread_mutex_unlock(&pipeline->lock);
    for (unsigned i = 0; i < pipeline->spawned; i++)
        pthread_join(pipeline->threads[i], nullptr);
    pthread_cond_destroy(&pipeline->changed);
    pthread_mutex_destroy(&pipeline->lock);
    free(pipeline);
}

bool pipeline_is_empty(const struct pipeline *pipeline)
{
    return pipeline->taken == pipeline->submitted;
}

bool pipeline_is_full(const struct pipeline *pipeline)
{
    return pipeline->submitted - pipeline->taken ==
           (size_t)ITEMS_PER_THREAD * pipeline->thread_limit;
}

void pipeline_add_thread(struct pipeline *pipeline)
{
    if (pipeline->spawned + 1 < pipeline->thread_limit &&
        pthread_create(&pipeline->threads[pipeline->spawned], nullptr, run_thread, pipeline) == 0)
        pipeline->spawned++;
}

void pipeline_submit(struct pipeline *pipeline, void *item)
{
    assert(!pipeline_is_full(pipeline));
    pthread_mutex_lock(&pipeline->lock);
    *slot_at(pipeline, pipeline->submitted++) = (struct slot){item, false};
    bool has_backlog = pipeline->submitted - pipeline->started > 1;

    pthread_cond_signal(&pipeline->changed);
    pthread_mutex_unlock(&pipeline->lock);

    if (has_backlog)
        pipeline_add_thread(pipeline);
}

void *pipeline_take(struct pipeline *pipeline, bool wait)
{
    struct slot *oldest = slot_at(pipeline, pipeline->taken);

    if (pipeline_is_empty(pipeline))
        return nullptr;
    pthread_mutex_lock(&pipeline->lock);
    while (wait && !oldest->done)
        work_or_wait(pipeline, 0);
    bool done = oldest->done;

    pthread_mutex_unlock(&pipeline->lock);
    pipeline->taken += done;
    return done ? oldest->item : nullptr;
}
