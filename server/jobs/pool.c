#include "server/jobs/pool.h"

#include <errno.h>
#include <event2/buffer.h>
#include <unistd.h>

#include "base/clock.h"
#include "server/jobs/worker_process.h"

enum {
    MAX_WORKERS = 64,
    SPARED_FOR_OTHERS = 2, /* of the places, a caller that has one cannot take the last few */
    MAX_IDLE_WORKERS = 6,
    MAX_WAITING_JOBS = 4096,
    MAX_INPUT_BYTES = 1 << 20,
    READ_BYTES = 256 << 10,
    STALL_MS = 1000, /* when all workers are taken, a peer that is this slow gives one up */
};

struct job {
    struct pool *pool;
    enum job_class class;
    uint64_t token;
    const struct job_handler *handler;
    void *context;
    TAILQ_ENTRY(job) link;
    struct evbuffer *outbox;
    struct buffer inbox;
    bool is_held;

    /* Once it runs. */
    uint64_t number;
    struct worker_process worker;
    struct event *readable, *writable;
    int64_t last_active_ms;
};

TAILQ_HEAD(jobs, job);

struct pool {
    struct server *server;
    size_t max_busy_requests;
    struct jobs waiting, running;
    size_t waiting_count;
    ARRAY(struct worker_process) idle;
    uint64_t next_number;
    struct event *schedule;
};

static void free_job(struct job *job)
{
    struct pool *pool = job->pool;

    TAILQ_REMOVE(job->number ? &pool->running : &pool->waiting, job, link);
    if (job->number) {
        event_free(job->readable);
        event_free(job->writable);
    } else {
        pool->waiting_count--;
    }
    evbuffer_free(job->outbox);
    buffer_free(&job->inbox);
    free(job);
    event_active(pool->schedule, 0, 0);
}

/* Frees the job, and kills its worker if it has one. */
static void abandon(struct job *job, struct error *cause)
{
    struct worker_process worker = job->worker;
    bool was_running = job->number;

    free_job(job);
    if (was_running)
        worker_process_kill(&worker, cause);
}

/* Without a reason, the worker's death is the reason. */
static void fail_job(struct job *job, const struct error *reason)
{
    struct job ended = *job;
    struct error cause;

    job->pool->server->counters.failed_workers += !reason;
    abandon(job, &cause);
    ended.handler->on_end(ended.context, nullptr, reason ? reason : &cause);
}

/* A worker that was left with input unread is out of step, and cannot serve again. */
static void finish_job(struct job *job, struct span message)
{
    struct pool *pool = job->pool;
    struct job ended = *job;
    struct error err, ignored;
    json_t *result = json_parse_object(message, "a worker's result", &err);
    bool failed = !result || (json_object_get(result, "error") &&
                              json_to_error(json_object_get(result, "error"), &err));

    if (!result || (failed && job->class == JOB_UPLOAD)) {
        abandon(job, &ignored);
    } else {
        free_job(job);
        if (pool->idle.count < MAX_IDLE_WORKERS)
            *array_push(&pool->idle) = ended.worker;
        else
            worker_process_retire(&ended.worker);
    }
    ended.handler->on_end(ended.context, result, failed ? &err : nullptr);
    json_decref(result);
}

static void deliver_messages(struct job *job)
{
    struct buffer *inbox = &job->inbox;
    struct message_header header;
    size_t used = 0;

    while (inbox->size - used >= sizeof header) {
        memcpy(&header, inbox->bytes + used, sizeof header);
        struct span payload = span_of(inbox->bytes + used + sizeof header, header.size);

        if (header.size > MESSAGE_MAX_BYTES) {
            fail_job(job, &(struct error){E_LIMIT, "the job's result is too large"});
            return;
        }
        if (inbox->size - used - sizeof header < header.size)
            break;
        if (header.kind == MESSAGE_RESULT) {
            finish_job(job, payload);
            return;
        }
        if (job->handler->on_message)
            job->handler->on_message(job->context, header.kind, payload);
        used += sizeof header + header.size;
    }
    if (used)
        memmove(inbox->bytes, inbox->bytes + used, inbox->size -= used);
}

static void on_readable(int fd, short what, void *context)
{
    struct job *job = context;
    ssize_t size = read(fd, buffer_reserve(&job->inbox, READ_BYTES), READ_BYTES);

    job->last_active_ms = clock_steady_ms();
    if (size > 0) {
        job->inbox.size += size;
        deliver_messages(job);
    } else if (size == 0 || (errno != EAGAIN && errno != EINTR)) {
        fail_job(job, nullptr);
    }
}

static void on_writable(int fd, short what, void *context)
{
    struct job *job = context;

    job->last_active_ms = clock_steady_ms();
    if (evbuffer_write(job->outbox, fd) < 0 && errno != EAGAIN && errno != EINTR)
        evbuffer_drain(job->outbox, SIZE_MAX); /* reading will tell what happened */
    if (!evbuffer_get_length(job->outbox))
        event_del(job->writable);
    if (evbuffer_get_length(job->outbox) < MAX_INPUT_BYTES / 2 && job->handler->on_input_drained)
        job->handler->on_input_drained(job->context);
}

/* An idle worker has nothing to say, so one whose channel is readable has died. */
static int take_worker(struct pool *pool, struct worker_process *worker, struct error *err)
{
    char byte;

    while (pool->idle.count) {
        *worker = pool->idle.items[--pool->idle.count];
        if (read(worker->fd, &byte, 1) < 0 && errno == EAGAIN)
            return 0;
        worker_process_kill(worker, err);
    }
    return worker_process_start(worker, pool->server->store->storage.root,
                                pool->server->settings->worker_memory_bytes, err);
}

static void run_job(struct job *job)
{
    struct pool *pool = job->pool;
    struct event_base *events = pool->server->events;
    struct error err;

    if (take_worker(pool, &job->worker, &err)) {
        fail_job(job, &err);
        return;
    }
    TAILQ_REMOVE(&pool->waiting, job, link);
    TAILQ_INSERT_TAIL(&pool->running, job, link);
    pool->waiting_count--;
    job->number = pool->next_number++;
    job->last_active_ms = clock_steady_ms();
    job->readable =
        allocated(event_new(events, job->worker.fd, EV_READ | EV_PERSIST, on_readable, job));
    job->writable =
        allocated(event_new(events, job->worker.fd, EV_WRITE | EV_PERSIST, on_writable, job));
    event_add(job->writable, nullptr);
    job_hold(job, job->is_held);
}

struct census {
    size_t workers, busy_requests;
    struct job *most_stalled; /* or NULL */
};

static bool has_stalled(const struct job *job, int64_t before_ms)
{
    return (job->is_held || job->class == JOB_UPLOAD) && job->last_active_ms < before_ms;
}

static struct census take_census(struct pool *pool)
{
    int64_t stalled_before = clock_steady_ms() - STALL_MS;
    struct census census = {};
    struct job *job;

    TAILQ_FOREACH (job, &pool->running, link) {
        census.workers += job->class != JOB_BACKGROUND;
        census.busy_requests += job->class == JOB_REQUEST && !job->is_held;
        if (has_stalled(job, stalled_before)) {
            census.most_stalled = job;
            stalled_before = job->last_active_ms;
        }
    }
    return census;
}

/* How many of the jobs have this token. */
static size_t share_of(const struct jobs *jobs, uint64_t token)
{
    const struct job *job;
    size_t count = 0;

    TAILQ_FOREACH (job, jobs, link)
        count += job->token == token;
    return count;
}

/* The first that has room, of the caller that has the fewest running. Or NULL. */
static struct job *choose_job(struct pool *pool, const struct census *census)
{
    struct job *job, *chosen = nullptr;
    size_t least = SIZE_MAX;

    TAILQ_FOREACH (job, &pool->waiting, link) {
        if (job->class == JOB_BACKGROUND)
            return job;
        size_t share = share_of(&pool->running, job->token), spared = share ? SPARED_FOR_OTHERS : 0;

        if (share < least && census->workers + spared < MAX_WORKERS &&
            (job->class == JOB_UPLOAD ||
             census->busy_requests + spared < pool->max_busy_requests)) {
            chosen = job;
            least = share;
        }
    }
    return chosen;
}

/* Of the callers at the two ends of the queue, the one with more in it loses its newest job. */
static struct job *choose_refusal(struct pool *pool)
{
    struct job *newest = TAILQ_LAST(&pool->waiting, jobs), *job;
    uint64_t oldest = TAILQ_FIRST(&pool->waiting)->token;

    if (share_of(&pool->waiting, newest->token) >= share_of(&pool->waiting, oldest))
        return newest;
    for (job = newest; job->token != oldest;)
        job = TAILQ_PREV(job, jobs, link);
    return job;
}

/* Takes one step, as a callback may change the lists. Every step asks for the next. */
static void on_schedule(int fd, short what, void *context)
{
    struct pool *pool = context;
    struct census census = take_census(pool);
    struct job *job = choose_job(pool, &census);

    if (job)
        run_job(job);
    else if (pool->waiting_count > MAX_WAITING_JOBS)
        fail_job(choose_refusal(pool), &(struct error){E_UNAVAILABLE, "the server is too busy"});
    else if (pool->waiting_count && census.workers + SPARED_FOR_OTHERS >= MAX_WORKERS &&
             census.most_stalled)
        fail_job(census.most_stalled,
                 &(struct error){E_UNAVAILABLE, "the peer stalled while others waited"});
    else if (pool->waiting_count)
        timer_start(pool->schedule, STALL_MS / 4);
}

struct pool *pool_new(struct server *server)
{
    struct pool *pool = allocate(1, sizeof *pool);

    pool->server = server;
    pool->max_busy_requests = MAX(8, 2 * sysconf(_SC_NPROCESSORS_ONLN));
    pool->next_number = 1;
    pool->schedule = allocated(evtimer_new(server->events, on_schedule, pool));
    TAILQ_INIT(&pool->waiting);
    TAILQ_INIT(&pool->running);
    return pool;
}

void pool_free(struct pool *pool)
{
    if (!pool)
        return;
    array_each (worker, &pool->idle)
        worker_process_retire(worker);
    free(pool->idle.items);
    event_free(pool->schedule);
    free(pool);
}

static void send_message(struct job *job, enum message_kind kind, struct span payload)
{
    evbuffer_add(job->outbox, &(struct message_header){kind, payload.size},
                 sizeof(struct message_header));
    evbuffer_add(job->outbox, payload.bytes, payload.size);
    if (job->number)
        event_add(job->writable, nullptr);
}

struct job *job_start(struct pool *pool, enum job_class class, json_t *request,
                      const struct job_handler *handler, void *context)
{
    const struct store_address *store = &pool->server->settings->store;
    struct job *job = allocate(1, sizeof *job);
    struct buffer text = {};

    *job = (struct job){pool,    class,   json_integer_at(request, "token"),
                        handler, context, .outbox = allocated(evbuffer_new())};
    json_object_update_new(request, json_pack("{ss* ss*}", "bucket_url", store->bucket_url,
                                              "catalog_url", store->catalog_url));
    put_json(&text, request, false);
    send_message(job, MESSAGE_JOB, buffer_span(&text));
    buffer_free(&text);
    json_decref(request);
    TAILQ_INSERT_TAIL(&pool->waiting, job, link);
    pool->waiting_count++;
    event_active(pool->schedule, 0, 0);
    return job;
}

void job_cancel(struct job *job)
{
    struct error ignored;

    if (job)
        abandon(job, &ignored);
}

bool job_send_input(struct job *job, struct span piece)
{
    send_message(job, MESSAGE_INPUT, piece);
    return evbuffer_get_length(job->outbox) < MAX_INPUT_BYTES;
}

void job_hold(struct job *job, bool is_held)
{
    job->is_held = is_held;
    if (job->number && is_held)
        event_del(job->readable);
    else if (job->number)
        event_add(job->readable, nullptr);
    if (job->pool->waiting_count)
        event_active(job->pool->schedule, 0, 0);
}

uint64_t pool_next_number(const struct pool *pool)
{
    return pool->next_number;
}

uint64_t pool_oldest_number(const struct pool *pool)
{
    return TAILQ_EMPTY(&pool->running) ? pool->next_number : TAILQ_FIRST(&pool->running)->number;
}

struct pool_load pool_load(const struct pool *pool)
{
    struct pool_load load = {.waiting = pool->waiting_count};
    int64_t stalled_before = clock_steady_ms() - STALL_MS;
    const struct job *job;

    TAILQ_FOREACH (job, &pool->running, link) {
        load.running++;
        load.progressing += job->class != JOB_BACKGROUND && !has_stalled(job, stalled_before);
    }
    return load;
}
