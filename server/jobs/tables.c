/* The jobs that write tables. */
#include "index/index.h"
#include "server/jobs/worker.h"

int run_index_job(struct worker *worker, json_t *request, json_t *result, struct error *err)
{
    struct outcome outcome;

    outcome_begin(&outcome, &worker->store->storage, json_string_at(request, "project"),
                  json_string_at(request, "tag"));
    int status = index_traces(worker->store, json_object_get(request, "traces"), worker_allow_time,
                              &outcome, err);

    json_object_set(result, "outcome", outcome.document);
    outcome_clear(&outcome);
    return status;
}

int run_merge_job(struct worker *worker, json_t *request, json_t *result, struct error *err)
{
    struct outcome outcome;
    int64_t damaged_file;

    outcome_begin(&outcome, &worker->store->storage, json_string_at(request, "project"),
                  json_string_at(request, "tag"));
    int status =
        merge_files(worker->store, json_object_get(request, "files"), &outcome, &damaged_file, err);

    json_object_set(result, "outcome", outcome.document);
    json_object_set_new(result, "damaged_file", json_integer(damaged_file));
    outcome_clear(&outcome);
    return status;
}
