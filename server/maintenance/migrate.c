/*
 * tracewelld migrate. It copies a single server's objects to a new cluster's bucket, and then its
 * catalog in one transaction. So it can be run again until it succeeds, and the directory can still
 * be served.
 */
#include <inttypes.h>

#include "base/file.h"
#include "server/cluster/secrets.h"
#include "server/commands.h"
#include "store/cluster/cluster.h"

struct migration {
    struct store *from, *to;
    ARRAY(struct segment_index) segments; /* only their numbers and ends */
    uint64_t objects, size_bytes;
    int status;
    struct error *err;
};

static void copy_object(void *context, const char *name)
{
    struct migration *migration = context;
    char *path = storage_path(&migration->from->storage, name);
    uint64_t segment = strtoull(basename(name), nullptr, 10);
    struct buffer content = {};

    if (!migration->status)
        migration->status = file_read(path, &content, migration->err)
                                ?: storage_put(&migration->to->storage, name, buffer_span(&content),
                                               migration->err);
    if (strcmp(segment_name(segment).text, name) == 0)
        *array_push(&migration->segments) = (struct segment_index){segment, content.size};
    migration->objects++;
    migration->size_bytes += content.size;
    storage_trim_cache(&migration->to->storage, 0);
    buffer_free(&content);
    free(path);
}

/* Begins a transaction, unless it fails. */
static int begin_with_new_cluster(struct catalog *catalog, struct error *err)
{
    catalog_begin(catalog, TO_WRITE_DURABLY);
    if (!secrets_exist(catalog))
        return 0;
    catalog_abandon(catalog);
    return fail(err, E_CONFLICT, "that cluster is in use: name a new database and a new prefix");
}

/* Each segment has an epoch of its own, so that none is merged with another. */
static int copy_catalog(struct migration *migration, struct error *err)
{
    struct catalog *from = migration->from->catalog, *to = migration->to->catalog;

    if (begin_with_new_cluster(to, err))
        return -1;
    catalog_begin(from, TO_READ);
    catalog_copy_rows(from, to);
    array_each (segment, &migration->segments)
        catalog_add_segment(to, segment->segment, segment->end, (int64_t)segment->segment);
    if (catalog_end(from, err) || secrets_offer(to, migration->from->storage.root, err))
        return -1;
    return catalog_end(to, err);
}

static int run(struct migration *migration, struct error *err)
{
    const struct storage *files = &migration->from->storage;

    if (begin_with_new_cluster(migration->to->catalog, err) ||
        catalog_end(migration->to->catalog, err) || cluster_bind(migration->to, err) ||
        storage_list(files, JOURNAL_FOLDER, copy_object, migration, err) ||
        storage_list(files, TABLES_FOLDER, copy_object, migration, err) || migration->status ||
        copy_catalog(migration, err))
        return -1;
    printf("Copied %" PRIu64 " objects, %.1f MiB. Start the cluster's servers with new data "
           "directories.\n",
           migration->objects, (double)migration->size_bytes / MIB);
    return EXIT_SUCCESS;
}

int migrate_store(const struct settings *settings, char **operands, struct error *err)
{
    struct migration migration = {.err = err};
    int status = -1;

    if (!settings->store.bucket_url)
        return fail(err, E_INVALID, "name the cluster with --store and --catalog");
    if ((migration.from =
             store_open((struct store_address){settings->store.directory}, STORE_TO_MEND, err)) &&
        (migration.to = store_open(settings->store, STORE_TO_FILL, err)))
        status = run(&migration, err);
    store_close(migration.to);
    store_close(migration.from);
    free(migration.segments.items);
    return status;
}
