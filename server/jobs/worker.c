#include "server/jobs/worker.h"

#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/file.h"
#include "server/api/call.h"

enum { USUAL_CPU_SECONDS = 300, BYTES_PER_CPU_SECOND = 4 << 20, KEPT_MEMORY_BYTES = 8 << 20 };

/* Workers give way to the front process, which everything waits for. */
enum { NICENESS = 4 };

static const struct {
    const char *name;
    job_fn *run;
} jobs[] = {
    {"call", run_call_job}, {"index", run_index_job},   {"merge", run_merge_job},
    {"pack", run_pack_job}, {"upkeep", run_upkeep_job},
};

static bool try_receive(struct worker *worker, enum message_kind kind)
{
    struct message_header header;

    worker->message.size = 0;
    return fd_read_all(STDIN_FILENO, &header, sizeof header) == 0 && header.kind == kind &&
           fd_read_all(STDIN_FILENO, buffer_extend(&worker->message, header.size), header.size) ==
               0;
}

struct span worker_receive(struct worker *worker, enum message_kind kind)
{
    if (!try_receive(worker, kind))
        _exit(EXIT_FAILURE);
    return buffer_span(&worker->message);
}

void worker_send(enum message_kind kind, struct span payload)
{
    struct message_header header = {kind, MIN(payload.size, UINT32_MAX)};

    if (fd_write_all(STDIN_FILENO, span_of(&header, sizeof header)) ||
        fd_write_all(STDIN_FILENO, payload))
        _exit(EXIT_FAILURE);
}

void worker_send_json(enum message_kind kind, const json_t *document)
{
    struct buffer text = {};

    put_json(&text, document, false);
    worker_send(kind, buffer_span(&text));
    buffer_free(&text);
}

void worker_allow_time(uint64_t input_bytes)
{
    time_t seconds = USUAL_CPU_SECONDS + (time_t)(input_bytes / BYTES_PER_CPU_SECOND);

    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = seconds}, nullptr);
}

/* The URLs come with the job, since they may hold a password and anyone can read arguments. */
static int open_store(struct worker *worker, const char *directory, json_t *request,
                      struct error *err)
{
    struct store_address address = {directory, json_string_at(request, "bucket_url"),
                                    json_string_at(request, "catalog_url")};

    worker->store = worker->store ?: store_open(address, STORE_TO_READ, err);
    return worker->store ? 0 : -1;
}

static void lower_priority(int niceness)
{
    setpriority(PRIO_PROCESS, gettid(), getpriority(PRIO_PROCESS, 0) + niceness);
}

struct run {
    struct worker *worker;
    json_t *request, *result;
    struct error *err;
    int status;
};

static void *dispatch(void *context)
{
    struct run *run = context;
    const char *name = json_string_at(run->request, "job");

    lower_priority((int)json_integer_at(run->request, "niceness"));
    run->status = fail(run->err, E_INTERNAL, "unknown job");
    for (size_t i = 0; name && i < COUNT_OF(jobs); i++)
        if (strcmp(jobs[i].name, name) == 0)
            run->status = jobs[i].run(run->worker, run->request, run->result, run->err);
    return nullptr;
}

/* A job with a "niceness" gets a thread of its own, since a priority cannot be raised again. */
static int run_job(struct worker *worker, const char *directory, json_t *result, struct error *err)
{
    json_t *request = json_parse_object(buffer_span(&worker->message), "a job", err);

    if (!request || open_store(worker, directory, request, err)) {
        json_decref(request);
        return -1;
    }
    struct run run = {worker, request, result, err};
    pthread_t thread;

    catalog_confine(worker->store->catalog, json_string_at(request, "project") ?: "");
    worker_allow_time(0);
    if (json_integer_at(request, "niceness") &&
        pthread_create(&thread, nullptr, dispatch, &run) == 0)
        pthread_join(thread, nullptr);
    else
        dispatch(&run);
    json_decref(request);
    return run.status;
}

static void confine(size_t memory_bytes)
{
    prctl(PR_SET_NAME, "tracewelld");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    lower_priority(NICENESS);

    /*
     * A terminal or a service manager signals the whole group. It is for the front to end its
     * workers.
     */
    signal(SIGHUP, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
#ifdef __SANITIZE_ADDRESS__
    (void)memory_bytes; /* its shadow memory would count */
#else
    setrlimit(RLIMIT_DATA, &(struct rlimit){memory_bytes, memory_bytes});
#endif

    /*
     * Row groups come and go by the hundred. Fresh pages for each would cost more than filling
     * them.
     */
    mallopt(M_MMAP_THRESHOLD, 3 << 20);
    mallopt(M_TRIM_THRESHOLD, 256 << 20);
}

int worker_main(const char *directory, size_t memory_bytes)
{
    struct worker worker = {};
    struct error err;

    confine(memory_bytes);
    while (try_receive(&worker, MESSAGE_JOB)) {
        json_t *result = json_object();

        if (run_job(&worker, directory, result, &err))
            json_object_set_new(result, "error", json_from_error(&err));
        worker_send_json(MESSAGE_RESULT, result);
        json_decref(result);
        malloc_trim(KEPT_MEMORY_BYTES);
    }
    store_close(worker.store);
    buffer_free(&worker.message);
    return EXIT_SUCCESS;
}
