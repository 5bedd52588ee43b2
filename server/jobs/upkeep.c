/* The job that looks after a cluster's bucket, and this server's cache of it. */
#include "server/jobs/worker.h"
#include "store/cluster/cluster.h"

int run_upkeep_job(struct worker *worker, json_t *request, json_t *result, struct error *err)
{
    struct store *store = worker->store;
    uint64_t tag = json_integer_at(request, "tag");

    catalog_act_for(store->catalog, json_integer_at(request, "server"));
    if (json_object_get(request, "cache_bytes"))
        storage_trim_cache(&store->storage, json_integer_at(request, "cache_bytes"));
    if (json_is_true(json_object_get(request, "finds_orphans")) && cluster_find_orphans(store, err))
        return -1;
    int collected = cluster_collect_garbage(store, tag, json_integer_at(request, "grace_ns"), err);
    int repacked = collected < 0 ? -1 : cluster_repack(store, tag, err);

    json_object_set_new(result, "has_more", json_boolean(repacked >= 0 && (collected || repacked)));
    return repacked < 0 ? -1 : 0;
}
